"""Real peers for tests and benchmarks.

Orthanc 1.10 listens on every interface, so it runs in a network namespace that has only `lo`.
Listening sockets cross the namespace's border and a relay serves each on the far side, so that
from outside Orthanc is an ordinary server on two loopback ports.

    with Orthanc(tmp_path) as pacs:
        storescu(pacs.dicom_port, pacs.ae_title, path)
        wait_until(lambda: pacs.instances())
"""

import contextlib
import functools
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

import pytest

LOOPBACK = "127.0.0.1"
_SEARCH_PATH = os.pathsep.join([os.defpath, "/usr/local/bin", "/usr/sbin", "/sbin"])
_DICOMWEB = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
_UNSHARE = ("--user", "--map-root-user", "--net")
_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def program(name):
    """The system program's path, or a skip. pynetdicom puts namesakes of DCMTK's on the PATH."""
    return shutil.which(name, path=_SEARCH_PATH) or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, timeout=30.0):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not true after {timeout} s: {condition}")
        time.sleep(0.02)
    return value


def storescu(port, called_ae, *paths, options=(), check=True):
    """Send files with DCMTK."""
    return subprocess.run(
        [program("storescu"), "-aec", called_ae, *options, LOOPBACK, str(port), *map(str, paths)],
        env=os.environ | {"TCP_NODELAY": "1"},
        capture_output=True,
        text=True,
        check=check,
        timeout=120,
    )


class Orthanc:
    """A PACS with DICOMweb. `stop` and `start` keep its ports and images, as an outage does.

    `modalities` maps AE titles to loopback ports outside that Orthanc may call, and
    `settings` go into its configuration file.
    """

    ae_title = "ORTHANC"

    def __init__(self, folder, *, modalities=None, **settings):
        self.folder = Path(folder) / "orthanc"
        self.modalities = modalities or {}
        self.settings = settings
        self.dicom_port = self.http_port = 0
        self._process = None
        self._ways_out = []

    @property
    def url(self):
        return f"http://{LOOPBACK}:{self.http_port}"

    @property
    def dicomweb_url(self):
        return f"{self.url}/dicom-web"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        programs = [program("Orthanc"), program("ip")]
        if not _DICOMWEB.exists():
            pytest.skip("Orthanc's DICOMweb plug-in is not installed")
        if not _can_unshare():
            pytest.skip("this machine allows no network namespace to confine Orthanc in")
        self.folder.mkdir(parents=True, exist_ok=True)
        near, far = socket.socketpair()
        with (
            near,
            far,
            socket.create_server((LOOPBACK, self.dicom_port)) as dicom,
            socket.create_server((LOOPBACK, self.http_port)) as http,
            (self.folder / "log.txt").open("a") as log,
        ):
            self.dicom_port, self.http_port = dicom.getsockname()[1], http.getsockname()[1]
            passed = [far.fileno(), dicom.fileno(), http.fileno()]
            plan = json.dumps([*programs, self._configure(), passed, [*self.modalities.values()]])
            self._process = subprocess.Popen(
                [program("unshare"), *_UNSHARE, sys.executable, "-P", __file__, plan],
                pass_fds=passed,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | {"TCP_NODELAY": "1"},
                start_new_session=True,
            )
            far.close()
            ready, descriptors, _, _ = socket.recv_fds(near, 1, 64)
        if not ready:
            self.stop()
            raise RuntimeError(f"Orthanc did not start:\n{(self.folder / 'log.txt').read_text()}")
        self._ways_out = [socket.socket(fileno=descriptor) for descriptor in descriptors]
        for listener in self._ways_out:
            _in_background(_relay, listener)

    def stop(self):
        if self._process is None:
            return
        self._process.stdin.close()
        self._process.wait()
        self._process = None
        for listener in self._ways_out:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()
        self._ways_out = []

    def request(self, path, data=None, method=None):
        """The body of an answer from the REST API; a dict or list is sent as JSON."""
        body = json.dumps(data).encode() if isinstance(data, dict | list) else data
        request = urllib.request.Request(self.url + path, body, method=method)
        with _HTTP.open(request, timeout=60) as answer:
            return answer.read()

    def upload(self, content):
        """Store a Part 10 file; returns Orthanc's id for it."""
        return json.loads(self.request("/instances", content))["ID"]

    def instances(self):
        """Orthanc's ids of all that it holds."""
        return json.loads(self.request("/instances"))

    def datasets(self):
        from pydicom import dcmread  # The relay, which runs this file, starts faster without.

        files = (self.request(f"/instances/{id_}/file") for id_ in self.instances())
        return [dcmread(io.BytesIO(content)) for content in files]

    def _configure(self):
        defaults = {
            "StorageDirectory": str(self.folder / "storage"),
            "IndexDirectory": str(self.folder / "storage"),
            "DicomAet": self.ae_title,
            "DicomPort": self.dicom_port,
            "HttpPort": self.http_port,
            "DicomModalities": {ae: [ae, LOOPBACK, port] for ae, port in self.modalities.items()},
            "AuthenticationEnabled": False,
            "Plugins": [str(_DICOMWEB)],
            "DicomWeb": {"Enable": True, "Root": "/dicom-web/"},
        }
        path = self.folder / "orthanc.json"
        path.write_text(json.dumps(defaults | self.settings))
        return str(path)


@functools.cache
def _can_unshare():
    trial = [program("unshare"), *_UNSHARE, program("ip"), "link", "set", "lo", "up"]
    return subprocess.run(trial, capture_output=True).returncode == 0


def _in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _relay(listener):
    """Pass connections to a socket of the other namespace on to the same port in this one."""
    with contextlib.suppress(OSError):
        address = listener.getsockname()
        while True:
            _in_background(_join, listener.accept()[0], address)


def _join(caller, address):
    with caller, contextlib.suppress(OSError), socket.create_connection(address) as called:
        answers = threading.Thread(target=_pump, args=(called, caller), daemon=True)
        answers.start()
        _pump(caller, called)
        answers.join()


def _pump(source, sink):
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 20):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def _confined(orthanc, ip, configuration, descriptors, ports_outside):
    """Inside the namespace: run Orthanc until standard input closes, as when the tests die."""
    subprocess.run([ip, "link", "set", "lo", "up"], check=True)
    parent, dicom, http = (socket.socket(fileno=descriptor) for descriptor in descriptors)
    ways_out = [socket.create_server((LOOPBACK, port)) for port in set(ports_outside)]
    server = subprocess.Popen([orthanc, configuration])
    try:
        # Orthanc opens its HTTP port after its DICOM port.
        wait_until(lambda: server.poll() is not None or _is_listening(http.getsockname()[1]))
        if server.returncode is None:
            _in_background(_relay, dicom)
            _in_background(_relay, http)
            socket.send_fds(parent, [b"!"], [listener.fileno() for listener in ways_out])
            sys.stdin.read()
    finally:
        server.send_signal(signal.SIGKILL)  # A polite stop takes two seconds.
        server.wait()


if __name__ == "__main__":
    _confined(*json.loads(sys.argv[1]))
