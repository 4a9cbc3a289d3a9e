import socket

import numpy as np
import pytest
from pynetdicom import AE, AllStoragePresentationContexts, evt

from dicomnode.dicom.wrapping import wrap
from tests.peers import LOOPBACK, Orthanc, storescu


def test_confined_orthanc_is_reached_calls_back_and_survives_an_outage(tmp_path):
    image = wrap(np.zeros((64, 64), np.uint8), spacing_mm=0.04)
    image.save_as(tmp_path / "image.dcm")
    received = []
    node = AE()
    node.supported_contexts = AllStoragePresentationContexts
    handler = (evt.EVT_C_STORE, lambda event: received.append(event.dataset.SOPInstanceUID) or 0)
    server = node.start_server((LOOPBACK, 0), block=False, evt_handlers=[handler])
    try:
        with Orthanc(tmp_path, modalities={"NODE": server.server_address[1]}) as pacs:
            storescu(pacs.dicom_port, pacs.ae_title, tmp_path / "image.dcm")
            pacs.stop()
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection((LOOPBACK, pacs.dicom_port))
            pacs.start()
            pacs.request("/modalities/NODE/store", pacs.instances())
            assert [stored.SOPInstanceUID for stored in pacs.datasets()] == received
            assert image.SOPInstanceUID.encode() in pacs.request("/dicom-web/instances")
    finally:
        server.shutdown()
    assert received == [image.SOPInstanceUID]
