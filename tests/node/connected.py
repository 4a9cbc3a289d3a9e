"""Senders, certificates and DCMTK's storescp for the tests of connections."""

import contextlib
import socket
import subprocess
import threading

import trustme
from pydicom import dcmread, uid

from dicomnode.config import Config
from dicomnode.dicom.kinds import Result, ResultKind
from dicomnode.jobs.queries import job_details
from dicomnode.node.connections import outbound
from tests.jobs.rows import analysed_job
from tests.node.harness import SEG, SR, image, part10
from tests.peers import LOOPBACK, program, wait_until


@contextlib.contextmanager
def running(services):
    with contextlib.ExitStack() as stack:
        for service in services:
            stack.callback(service.join)
        for service in services:
            stack.callback(service.request_stop)
            service.start()
        yield services


def sending(store, destination, **settings):
    destination = destination | {"max_backoff_seconds": 0.1} | settings
    return running(outbound(Config(destinations=[destination]), store))


def new_job(store, *destinations, seg_syntax=uid.ExplicitVRLittleEndian, **size):
    """With an SR and a SEG that wait for the destinations."""
    made = []
    for kind, sop_class in ((ResultKind.SR, SR), (ResultKind.SEG, SEG)):
        dataset = image(SOPClassUID=sop_class, **size)
        if kind is ResultKind.SEG and seg_syntax.is_compressed:
            dataset.compress(seg_syntax)
        elif kind is ResultKind.SEG:
            dataset.file_meta.TransferSyntaxUID = seg_syntax
        syntax = dataset.file_meta.TransferSyntaxUID
        made.append(Result(kind, sop_class, dataset.SOPInstanceUID, syntax, part10(dataset)))
    return analysed_job(store, *(destinations or ["pacs"]), made=made)


def first_trouble(store, destination, **settings):
    """A new job, once its first delivery has been tried in vain."""
    job_id = new_job(store)
    with sending(store, destination, **settings):
        wait_until(lambda: job_details(store, job_id)["reason"])
        return job_details(store, job_id)


def address_of(orthanc):
    return {"name": "pacs", "host": LOOPBACK, "port": orthanc.dicom_port, "ae_title": "ORTHANC"}


class Authority:
    """Its certificates name the loopback address and pacs.test."""

    def __init__(self, folder):
        self._folder, self._authority = folder, trustme.CA(organization_name=folder.name)
        self.ca = str(folder / "ca.pem")
        self._authority.cert_pem.write_to_path(self.ca)
        self.certificate, self.key = self.issue("usual", LOOPBACK, "pacs.test")
        self.identity = {"certificate": self.certificate, "key": self.key}
        self.as_server = self.identity | {"client_ca": self.ca}
        self.as_client = self.identity | {"ca": self.ca}
        self.for_dcmtk = ["+tls", self.key, self.certificate, "+cf", self.ca]

    def issue(self, label, *names, **options):
        # DCMTK's default profile has only RSA cipher suites.
        issued = self._authority.issue_cert(*names, key_type=trustme.KeyType.RSA, **options)
        certificate, key = (str(self._folder / f"{label}.{end}") for end in ("pem", "key"))
        issued.cert_chain_pems[0].write_to_path(certificate)
        issued.private_key_pem.write_to_path(key)
        return certificate, key


class Storescp:
    """It would listen on every interface, so it is started for each connection, as inetd does.

    `options` can be changed at any time. With the option "down", nothing listens until `come_up`.
    """

    def __init__(self, folder, *options):
        self.folder, self.options = folder, options
        self._program, self._processes = program("storescp"), []
        self._socket = socket.socket()
        self._socket.bind((LOOPBACK, 0))
        self._thread = threading.Thread(target=self._serve)
        folder.mkdir()

    def destination(self, **settings):
        address = {"host": LOOPBACK, "port": self._socket.getsockname()[1], "ae_title": "STORESCP"}
        return {"name": self.folder.name} | address | settings

    def uids(self):
        """One for each time that an object was stored."""
        return sorted(dcmread(file).SOPInstanceUID for file in self.folder.iterdir())

    def come_up(self):
        self._socket.listen()
        self._thread.start()

    def __enter__(self):
        if self.options != ("down",):
            self.come_up()
        return self

    def __exit__(self, *exception):
        if self._thread.is_alive():
            self._socket.shutdown(socket.SHUT_RDWR)
            self._thread.join()
        self._socket.close()
        for process in self._processes:
            process.kill()
            process.wait()

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                with self._socket.accept()[0] as caller:
                    command = [self._program, "--inetd", "+uf", "-od", self.folder, *self.options]
                    self._processes.append(
                        subprocess.Popen(
                            command,
                            stdin=caller,
                            stderr=subprocess.DEVNULL,
                            env={"TCP_NODELAY": "1", "TMPDIR": self.folder.parent},
                        )
                    )
