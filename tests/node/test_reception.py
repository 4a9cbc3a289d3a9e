import random
from io import BytesIO

import numpy as np

from dicomnode.dicom.wrapping import wrap
from dicomnode.jobs.arrivals import Origin
from dicomnode.node import reception
from dicomnode.node.header import read_header


def test_a_reused_buffer_gives_back_only_its_own_object(tmp_path, monkeypatch):
    monkeypatch.setattr(reception, "IN_MEMORY_BYTES", 600)
    rng, arriving = random.Random(0), []
    for _ in range(500):
        incoming = reception.Incoming(tmp_path, 10_000)
        pieces = [rng.randbytes(rng.randrange(400)) for _ in range(rng.randrange(5))]
        for piece in pieces:
            incoming.write(piece)
        arriving.append((incoming, b"".join(pieces)))
        while arriving and rng.random() < 0.6:
            incoming, sent = arriving.pop(rng.randrange(len(arriving)))
            with incoming:
                assert incoming.whole(Origin("SENSOR")).read() == sent
            incoming.close()  # as the end of the connection does


def test_a_header_is_read_whole_wherever_the_first_look_ends():
    for padding in (0, *range(31_000, 33_000, 38), 500_000):
        check_header_behind(padding)


def check_header_behind(padding):
    image, file = wrap(np.zeros((200, 300), np.uint8), spacing_mm=0.02, PatientID="P1"), BytesIO()
    image.private_block(0x0009, "VENDOR", create=True).add_new(1, "OB", bytes(padding))
    image.save_as(file, enforce_file_format=True)
    header = read_header(file)
    assert (header.PatientID, header.Columns) == ("P1", 300)
    assert header.group_dataset(0x0028) == image.group_dataset(0x0028)
