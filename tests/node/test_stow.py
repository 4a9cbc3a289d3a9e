"""STOW-RS in and out, against Orthanc and against scripted peers."""

import base64
import contextlib
import http.client
import http.server
import io
import json
import socket
import threading
import tracemalloc

import numpy as np
import pytest
from pydicom import dcmread, uid

from dicomnode.jobs.arrivals import Origin
from dicomnode.node.stow_parts import Parts
from tests.node.connected import first_trouble, new_job, sending
from tests.node.harness import all_jobs, image, part10, wait_for_state
from tests.peers import LOOPBACK, Orthanc, wait_until

PASSWORD = "correct hörse battery"
USER = {"name": "cloud", "password": PASSWORD}
MULTIPART = 'multipart/related; type="application/dicom"; boundary=cut'
OPENING, CLOSING = b"--cut\r\nContent-Type: application/dicom\r\n\r\n", b"--cut--\r\n"


def basic(name, password):
    return "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()


@pytest.fixture
def door(listen):
    def start(listener=None, storage=None, **stow):
        stow = {"stow": {"port": 0, "users": [USER]} | stow}
        return listen(listener=stow | (listener or {}), storage=storage or {})

    return start


def multipart(*objects):
    contents = [each if isinstance(each, bytes) else part10(each) for each in objects]
    return b"".join(OPENING + content + b"\r\n" for content in contents) + CLOSING


def post(node, body, path="", **headers):
    """The status, and the answer as JSON where it is that."""
    usual = {"Content-Type": MULTIPART, "Authorization": basic("cloud", PASSWORD)}
    headers = usual | {name.replace("_", "-"): value for name, value in headers.items()}
    with contextlib.closing(http.client.HTTPConnection(LOOPBACK, node.stow.port, 30)) as server:
        server.request("POST", f"/dicom-web/studies{path}", body, headers)
        answer = server.getresponse()
        is_json = answer.getheader("Content-Type") == "application/dicom+json"
        return answer.status, json.load(answer) if is_json else answer.read().decode()


def listed(answer, sequence, tag):
    return [item[tag]["Value"][0] for item in answer.get(sequence, {}).get("Value", [])]


def test_each_object_is_on_disk_as_sent_and_listed_in_the_answer(door):
    node, sent = door(), [image(1), image(2, Modality="CT")]
    status, answer = post(node, multipart(*sent))
    assert status == 200 and node.stow.host == LOOPBACK
    assert listed(answer, "00081199", "00081155") == [each.SOPInstanceUID for each in sent]
    first, second = all_jobs(node.store)
    assert (first["sender"], first["channel"], second["state"]) == ("cloud", "stow", "skipped")
    assert node.store.spool.path(first["file"]).read_bytes() == part10(sent[0])


@pytest.mark.parametrize(
    "kind",
    [
        "multipart/related;type=application/dicom;boundary=cut",
        'Multipart/Related; Boundary="cut"; Type="application/dicom"',
        "multipart/related; boundary=cut",
    ],
)
def test_the_content_type_can_be_spelt_in_several_ways(door, kind):
    assert post(door(), b"\r\n" + multipart(image()).rstrip(), Content_Type=kind)[0] == 200


def test_a_caller_needs_its_login_and_its_address(door, caplog):
    users = [USER, {"name": "far", "password": "x" * 16, "address": "127.0.0.2"}]
    node = door(users=[*users, {"name": "robot", "password": "t" * 16}])
    for login in ("", "Basic", "Basic !", "Bearer ", basic("cloud", ""), basic("far", PASSWORD)):
        assert post(node, multipart(image()), Authorization=login)[0] == 401
    assert post(node, multipart(image()), Authorization=basic("far", "x" * 16))[0] == 403
    assert all_jobs(node.store) == [] and len(caplog.messages) == 7
    assert PASSWORD not in caplog.text and "has another address" in caplog.messages[-1]
    assert post(node, multipart(image()), Authorization="Bearer " + "t" * 16)[0] == 200
    assert all_jobs(node.store)[0]["sender"] == "robot"


def test_what_is_refused_is_named_and_the_rest_is_stored(door):
    node, good = door(storage={"max_object_mb": 0.1}), image()
    study = good.StudyInstanceUID
    large = image(width=900, height=900, StudyInstanceUID=study)
    status, answer = post(node, multipart(b"not DICOM", large, image(), good), f"/{study}")
    assert (status, listed(answer, "00081198", "00081197")) == (202, [0xC000, 0xC001, 0xC409])
    assert [job["sop_instance_uid"] for job in all_jobs(node.store)] == [good.SOPInstanceUID]
    assert post(node, multipart(large))[0] == 409


def test_a_nearly_full_disk_tells_the_sender_to_try_again(door):
    status, answer = post(door(storage={"min_free_mb": 10**12}), multipart(image()))
    assert (status, listed(answer, "00081198", "00081197")) == (503, [0xA700])


def test_a_bad_request_stores_nothing_and_says_why(door):
    node, body = door(max_request_mb=0.2), multipart(image())
    endless = (OPENING, *[bytes(50_000)] * 5)
    for sent, headers, status, why in [
        (body[:-100], {}, 400, "cut short"),
        (CLOSING, {}, 400, ""),
        (b"something else", {}, 400, "holds no object"),
        (b"--cut\r\n\x00: \r\n", {}, 400, "not multipart"),
        (body, {"Content_Type": "multipart/related"}, 400, "no boundary"),
        (body, {"Content_Type": "application/dicom"}, 415, "multipart/related"),
        (body, {"Content_Encoding": "gzip"}, 415, "not encoded"),
        (None, {"Content_Length": str(10**12)}, 413, "max_request_mb"),
        (iter(endless), {}, 413, "max_request_mb"),
    ]:
        answer = post(node, sent, **headers)
        assert answer[0] == status and why in answer[1]
    assert all_jobs(node.store) == []


def test_a_large_request_is_not_held_in_memory(door):
    node, content = door(), part10(image(width=8000, height=5000))
    pieces = [OPENING, content, b"\r\n"] * 2 + [CLOSING]
    tracemalloc.start()
    try:
        status, _ = post(node, pieces, Content_Length=str(sum(map(len, pieces))))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert status == 200 and peak < 15_000_000
    files = [node.store.spool.path(job["file"]) for job in all_jobs(node.store)]
    assert [file.read_bytes() == content for file in files] == [True, True]


def test_silent_and_stalled_callers_are_dropped_while_others_are_served(door, monkeypatch):
    monkeypatch.setattr("dicomnode.node.http.IDLE_SECONDS", 0.5)
    node = door(listener={"timeout_seconds": 1})
    head = f"POST /dicom-web/studies HTTP/1.1\r\nHost: node\r\nContent-Type: {MULTIPART}\r\n"
    whole = f"{head}Authorization: {basic('cloud', PASSWORD)}\r\nContent-Length: 999\r\n\r\n--cut"
    with contextlib.ExitStack() as stack:
        callers = []
        for opening in ("", head, whole):
            caller = stack.enter_context(socket.create_connection((LOOPBACK, node.stow.port), 20))
            caller.sendall(opening.encode())
            callers.append(stack.enter_context(caller.makefile("rb")))
        assert post(node, multipart(image()))[0] == 200
        assert [caller.read()[:12] for caller in callers] == [b"", b"", b"HTTP/1.1 408"]


def test_objects_come_out_whole_wherever_the_stream_is_cut(tmp_path):
    class Keeps(list):
        def accept(self, file, origin):
            file.seek(0)
            self.append(file.read())

    rng = np.random.default_rng(0)
    lookalikes = [b"\r\n", b"--", b"\r\n--cu", b"cut", b"\r\n--cutx", b"\r", b"x"]
    for _ in range(200):
        endings = [b"".join(rng.choice(lookalikes, 6)) + b"x" for _ in range(2)]
        sent = [
            bytes(128) + b"DICM" + e.replace(b"\r\n--cut\r", b"").replace(b"--cut-", b"")
            for e in endings
        ]
        parts, stream = (
            Parts(b"cut", kept := Keeps(), Origin("a"), None, tmp_path, 10**6),
            io.BytesIO(multipart(*sent)),
        )
        with contextlib.closing(parts):
            while piece := stream.read(rng.integers(1, 40)):
                parts.write(piece)
        assert parts.complete and kept == sent


def test_orthanc_takes_results_and_sends_to_us_with_a_login(door, store, tmp_path):
    node, sent = door(users=[{"name": "orthanc", "password": "p" * 16}]), image()
    servers = {"node": [f"{node.stow.url}/dicom-web/", "orthanc", "p" * 16]}
    with Orthanc(
        tmp_path,
        modalities={"ANY": node.stow.port},
        DicomWeb={"Enable": True, "Root": "/dicom-web/", "Servers": servers},
    ) as pacs:
        with sending(store, {"name": "pacs", "url": pacs.dicomweb_url}):
            job = wait_for_state(store, new_job(store, seg_syntax=uid.RLELossless), "done")
        stored = {dataset.SOPInstanceUID: dataset for dataset in pacs.datasets()}
        files = {row["sop_instance_uid"]: store.spool.path(row["file"]) for row in job["results"]}
        assert stored == {key: dcmread(file) for key, file in files.items()}
        request = {"Resources": [pacs.upload(part10(sent))], "Synchronous": True}
        pacs.request("/dicom-web/servers/node/stow", request)
    arrived = all_jobs(node.store)[-1]
    assert (arrived["sender"], arrived["sop_instance_uid"]) == ("orthanc", sent.SOPInstanceUID)


def test_https_with_client_certificates_in_both_directions(
    listen, store, hospital, elsewhere, tmp_path
):
    stow = {"port": 0, "users": [USER], "tls": hospital.as_server}
    node = listen(tmp_path / "far", listener={"stow": stow})
    there = {"name": "pacs", "url": f"{node.stow.url}/dicom-web", "username": "cloud"}
    there |= {"password": PASSWORD, "tls": hospital.as_client}
    for change, reason in [
        ({"tls": None}, "its certificate is not accepted"),
        ({"tls": elsewhere.identity | {"ca": hospital.ca}}, "no answer"),
        ({"password": "wrong"}, "HTTP 401 Unauthorized: check username"),
    ]:
        job_id = new_job(store)
        with sending(store, there | change):
            wait_until(
                lambda reason=reason: any(reason in (j["reason"] or "") for j in all_jobs(store))
            )
    assert all_jobs(node.store) == []
    with sending(store, there):
        wait_for_state(store, job_id, "done")
        wait_until(lambda: len(all_jobs(node.store)) >= 6)


@contextlib.contextmanager
def web_server(answer):
    """`answer(body)` gives the status, the headers and the content."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(body := self.rfile.read(int(self.headers["Content-Length"] or 0)))
            status, headers, content = answer(body)
            self.send_response(status)
            for header in (headers | {"Content-Length": len(content)}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_CONNECT = do_POST

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer((LOOPBACK, 0), Handler) as server:
        server.bodies, server.url = [], f"http://{LOOPBACK}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def mentioning(sequence, tag, value):
    return json.dumps({sequence: {"Value": [{tag: {"Value": [value]}}]}}).encode()


STORED = mentioning("00081199", "00081155", "1.2.3")


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_neither_a_redirect_nor_a_proxy_carries_results_elsewhere(store, monkeypatch, status):
    with web_server(lambda body: (200, {}, STORED)) as other:
        for name in ("http_proxy", "HTTP_PROXY", "https_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with web_server(lambda body: (status, {"Location": other.url}, b"")) as pacs:
            job = first_trouble(store, {"name": "pacs", "url": pacs.url})
    assert job["state"] == "delivering" and "a redirect is never followed" in job["reason"]
    assert pacs.bodies and other.bodies == []


@pytest.mark.parametrize(
    ("status", "content", "state"),
    [
        (200, b"<html>Log in, Secret^Name</html>", "pending"),
        (200, b"[" * 100_000, "pending"),
        (200, mentioning("00081198", "00081197", 0xC000), "rejected"),
        (409, mentioning("00081198", "00081197", 0xA700), "pending"),
        (409, mentioning("00081198", "00081197", 0), "rejected"),
        (400, b"Secret^Name", "rejected"),
        (404, b"", "pending"),
        (500, b"", "pending"),
        (503, b"", "pending"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_only_an_answer_that_lists_the_object_counts_as_sent(store, status, content, state):
    with web_server(lambda body: (status, {}, content)) as pacs:
        job = first_trouble(store, {"name": "pacs", "url": pacs.url})
    assert job["deliveries"][0]["state"] == state and "Secret" not in job["reason"]


def test_a_refused_syntax_is_offered_uncompressed(store):
    def answer(body):
        return (415, {}, b"") if uid.RLELossless.encode() in body else (200, {}, STORED)

    with web_server(answer) as pacs, sending(store, {"name": "pacs", "url": pacs.url}):
        wait_for_state(store, new_job(store, seg_syntax=uid.RLELossless), "done")
    assert len(pacs.bodies) == 3 and image().PixelData in pacs.bodies[-1]


def test_a_connection_that_the_server_has_closed_costs_no_attempt(store):
    with (
        web_server(lambda body: (200, {"Keep-Alive": "timeout=5"}, STORED)) as pacs,  # untrue
        sending(store, {"name": "pacs", "url": pacs.url}),
    ):
        job = wait_for_state(store, new_job(store), "done")
    assert [row["attempts"] for row in job["deliveries"]] == [1, 1]


def test_a_hung_server_does_not_hold_up_the_stop(store, monkeypatch):
    monkeypatch.setattr("dicomnode.node.service.GRACE_SECONDS", 0.2)
    with socket.create_server((LOOPBACK, 0)) as mute:
        hung = {"name": "hung", "url": f"http://{LOOPBACK}:{mute.getsockname()[1]}"}
        new_job(store, "hung")
        with contextlib.ExitStack() as stack, sending(store, hung, timeout_seconds=600):
            stack.enter_context(mute.accept()[0]).recv(1)
        wait_until(lambda: not [t for t in threading.enumerate() if "hung" in t.name])
