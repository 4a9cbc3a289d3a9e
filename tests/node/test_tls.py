"""DICOM over TLS, in and out, against DCMTK and Orthanc."""

import socket
import subprocess
from datetime import UTC, datetime

import pytest

from dicomnode.config.tls import ServerTls
from dicomnode.errors import ConfigError
from dicomnode.node.tls import server_context
from tests.node.connected import Storescp, address_of, first_trouble, new_job, sending
from tests.node.harness import FakePacs, all_jobs, image, part10, wait_for_state
from tests.peers import LOOPBACK, Orthanc, program, storescu, wait_until


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "image.dcm").write_bytes(part10(image(width=1500, height=1500)))
    return path


def test_storescu_with_a_certificate_is_served_past_a_caller_that_stalls(listen, hospital, file):
    node = listen(listener={"tls": hospital.as_server})
    with socket.create_connection((LOOPBACK, node.port)) as stalled:
        stalled.sendall(b"\x16\x03")
        storescu(node.port, "DICOMNODE", file, options=[*hospital.for_dcmtk, "-to", "5"])
    [job] = all_jobs(node.store)
    assert node.store.spool.path(job["file"]).read_bytes().endswith(file.read_bytes()[-2_000_000:])


def test_a_caller_without_a_trusted_certificate_is_refused_with_the_reason(
    listen, hospital, elsewhere, file, caplog
):
    node = listen(listener={"tls": hospital.as_server})
    socket.create_connection((LOOPBACK, node.port)).close()  # a health check is no refusal
    expired = hospital.issue("expired", LOOPBACK, not_after=datetime(2001, 1, 1, tzinfo=UTC))
    reasons = {
        "does not speak it": [],
        "peer did not return a certificate": ["+tla", "+cf", hospital.ca],
        "its certificate is not accepted": [*elsewhere.for_dcmtk, "+cf", hospital.ca],
        "certificate has expired": ["+tls", *expired[::-1], "+cf", hospital.ca],
    }
    for count, (reason, options) in enumerate(reasons.items(), 1):
        assert storescu(node.port, "DICOMNODE", file, options=options, check=False).returncode
        wait_until(lambda count=count: len(caplog.messages) == count)
        assert reason in caplog.messages[-1] and LOOPBACK in caplog.messages[-1]
    assert all_jobs(node.store) == []


def test_results_reach_storescp_which_demands_our_certificate(store, hospital, tmp_path):
    with Storescp(tmp_path / "pacs", *hospital.for_dcmtk) as pacs:
        tls = hospital.as_client | {"server_name": "pacs.test"}
        with sending(store, pacs.destination(tls=tls)):
            job = wait_for_state(store, new_job(store), "done")
    assert pacs.uids() == sorted(row["sop_instance_uid"] for row in job["results"])


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("another authority", "its certificate is not accepted"),
        ("the system's authorities", "its certificate is not accepted"),
        ("another name", "Hostname mismatch"),
        ("no certificate of ours", "certificate"),
        ("no TLS", "expect TLS"),
    ],
)
def test_results_wait_rather_than_go_to_a_peer_in_doubt(
    store, hospital, elsewhere, tmp_path, fault, reason
):
    tls = {
        "another authority": hospital.identity | {"ca": elsewhere.ca},
        "the system's authorities": hospital.identity,
        "another name": hospital.as_client | {"server_name": "other.test"},
        "no certificate of ours": {"ca": hospital.ca},
        "no TLS": None,
    }[fault]
    with Storescp(tmp_path / "pacs", *hospital.for_dcmtk) as pacs:
        job = first_trouble(store, pacs.destination(tls=tls))
    assert job["state"] == "delivering" and reason in job["reason"]
    assert pacs.uids() == []


def test_there_is_no_falling_back_to_plain_dicom(store, hospital):
    with FakePacs() as pacs:
        job = first_trouble(store, pacs.destination(tls=hospital.as_client), timeout_seconds=1)
    assert (job["state"], pacs.associations) == ("delivering", 0)


def test_orthanc_sends_receives_and_commits_with_certificates(listen, hospital, tmp_path):
    commits = {"name": "pacs", "host": LOOPBACK, "port": 1, "ae_title": "ORTHANC"}
    node = listen(
        listener={"tls": hospital.as_server}, destinations=[commits | {"commitment": True}]
    )
    peer = {"AET": "DICOMNODE", "Host": LOOPBACK, "Port": node.port, "UseDicomTls": True}
    with Orthanc(
        tmp_path,
        modalities={"DICOMNODE": node.port},
        DicomModalities={"node": peer},
        DicomTlsEnabled=True,
        DicomTlsCertificate=hospital.certificate,
        DicomTlsPrivateKey=hospital.key,
        DicomTlsTrustedCertificates=hospital.ca,
        DicomTlsRemoteCertificateRequired=True,
    ) as pacs:
        job_id = new_job(node.store)
        with sending(node.store, address_of(pacs), tls=hospital.as_client, commitment=True):
            wait_until(
                lambda: {d["state"] for d in all_jobs(node.store)[0]["deliveries"]} == {"committed"}
            )
        assert len(pacs.instances()) == 2
        pacs.request("/modalities/node/store", [pacs.upload(part10(image()))])
    senders = {job["id"]: job["sender"] for job in all_jobs(node.store)}
    assert senders[job_id + 1] == "ORTHANC"


def test_a_bad_certificate_or_key_names_its_key_in_the_config(hospital, elsewhere, tmp_path):
    locked = tmp_path / "locked.key"
    lock = ["pkey", "-aes128", "-passout", "pass:secret", "-in", hospital.key, "-out", locked]
    subprocess.run([program("openssl"), *lock], check=True)
    for change, message in [
        ({"certificate": tmp_path / "absent"}, r"tls.certificate: cannot read .*No such file"),
        ({"certificate": hospital.key}, r"tls.certificate: .* holds no certificate"),
        ({"key": elsewhere.key}, r"tls.key: .* holds no PEM key for that certificate"),
        ({"key": None}, r"tls.key: .* holds no PEM key"),
        ({"key": locked}, r"tls.key: .* is encrypted"),
        ({"client_ca": tmp_path}, r"tls.client_ca: "),
    ]:
        with pytest.raises(ConfigError, match=message):
            server_context(ServerTls(**hospital.as_server | change), "listener.tls")
