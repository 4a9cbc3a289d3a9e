"""From the listener through a worker process to stored results."""

import copy
import errno
import logging

import psutil
import pytest
from pydicom import dcmread, uid

from dicomnode.errors import ModelError
from dicomnode.jobs.actions import retry_job
from dicomnode.jobs.completion import stored_findings
from dicomnode.jobs.spool import Spool
from dicomnode.jobs.store import open_store
from dicomnode.node.supervisor import Node
from tests.node import scripted
from tests.node.harness import (
    SEG,
    SR,
    FakePacs,
    all_jobs,
    ended_jobs,
    image,
    make_config,
    process,
    send,
    wait_for_state,
)
from tests.peers import wait_until

SKIP_RULE = {"name": "no phantoms", "match": {"PatientID": "PHANTOM*"}, "action": "skip"}


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    config = make_config(folder, workers={"count": 2, "max_attempts": 2}, rules=[SKIP_RULE])
    with Node(config, scripted.Scripted) as running:
        yield running


def result(node, job, kind):
    [row] = (row for row in job["results"] if row["kind"] == kind)
    return dcmread(node.store.spool.path(row["file"]))


def test_without_a_destination_results_stay_on_disk_and_the_log_says_where(node, caplog):
    caplog.set_level(logging.INFO, "dicomnode")
    sent = image()
    [job] = process(node, sent)
    assert (job["state"], job["view"], job["reason"]) == ("done", "periapical", None)
    assert job["route_reason"] == "periapical by the picture"
    assert [site["level_mm"] for site in job["measurements"]] == pytest.approx([3, 2], abs=0.1)
    assert len(stored_findings(job["findings"]).objects[0].sites) == 2
    assert set(job["timings"]) == {"read_ms", "analyse_ms", "encode_ms"}
    assert [row["kind"] for row in job["results"]] == ["sr", "seg"]
    assert result(node, job, "sr").StudyInstanceUID == sent.StudyInstanceUID
    wait_until(lambda: str(node.store.spool.path(job["results"][0]["file"])) in caplog.text)
    assert "Secret" not in caplog.text


def test_a_resend_even_in_another_syntax_makes_no_second_result(node):
    original = image(1)
    compressed = copy.deepcopy(original)
    compressed.compress(uid.JPEGLSLossless, generate_instance_uid=False)
    first, *repeats = process(node, original, original, compressed)
    assert first["state"] == "done"
    for job in repeats:
        assert (job["state"], job["duplicate_of"], job["results"]) == ("skipped", first["id"], [])


@pytest.mark.parametrize(
    "change", [{"PixelData": image(99).PixelData}, {"PatientID": "CORRECTED"}], ids=list
)
def test_other_pixels_or_a_corrected_patient_give_a_result_that_names_its_predecessor(node, change):
    original = image(2)
    changed = copy.deepcopy(original)
    changed.update(change)
    first, second = process(node, original, changed)
    assert (second["state"], second["predecessor_id"]) == ("done", first["id"])
    earlier, later = result(node, first, "sr"), result(node, second, "sr")
    named = later.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0]
    assert named.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == earlier.SOPInstanceUID
    assert named.SeriesInstanceUID == earlier.SeriesInstanceUID
    assert later.SOPInstanceUID != earlier.SOPInstanceUID


def test_an_image_changed_back_gets_results_that_replace_the_corrected_ones(node):
    original = image(21)
    corrected = copy.deepcopy(original)
    corrected.PatientID = "BY MISTAKE"
    *versions, resend = process(node, original, corrected, original, corrected, original, original)
    assert [job["predecessor_id"] for job in versions] == [None, *(j["id"] for j in versions[:-1])]
    reports = [result(node, job, "sr") for job in versions]
    assert len({report.SOPInstanceUID for report in reports}) == len(versions)
    assert reports[-1].PatientID == original.PatientID
    assert (resend["cause"], resend["duplicate_of"]) == ("duplicate", versions[-1]["id"])


def test_own_results_are_known_by_uid_whatever_their_header_says(node):
    [job] = process(node, image(3))
    disguised = image(4, SOPInstanceUID=job["results"][0]["sop_instance_uid"])
    for returned in process(node, result(node, job, "seg"), disguised):
        assert (returned["cause"], returned["file"]) == ("own_result", None)


def test_an_image_without_a_study_gets_a_repaired_copy_and_can_still_be_corrected(node):
    original = image(5, StudyInstanceUID=None)
    corrected = copy.deepcopy(original)
    corrected.PatientID = "CORRECTED"
    [first] = process(node, original)
    assert [row["kind"] for row in first["results"]] == ["source_copy", "sr", "seg"]
    assert first["study_id"]
    returned, second = process(node, result(node, first, "source_copy"), corrected)
    assert (returned["state"], second["state"]) == ("skipped", "done")


def test_bad_input_ends_at_once_with_a_reason_and_no_results(node):
    truncated, blank = image(6), image(7)
    truncated.PixelData = truncated.PixelData[:1000]
    blank.PixelData = bytes(len(blank.PixelData))
    jobs = process(node, truncated, blank, image(8, PatientID="PHANTOM 1"))
    assert [job["state"] for job in jobs] == ["failed", "skipped", "skipped"]
    for job, word in zip(jobs, ("truncated", "blank", "no phantoms"), strict=True):
        assert word in job["reason"]
        assert (job["attempts"], job["results"], job["measurements"]) == (1, [], [])


def test_an_unforeseen_error_is_tried_again_and_its_message_kept_from_view(node, caplog):
    [job] = process(node, image(width=scripted.RAISES))
    assert (job["state"], job["attempts"]) == ("failed", 2)
    assert "ValueError at scripted.py" in job["reason"]
    assert "Secret" not in job["reason"] + caplog.text


def test_an_image_that_crashes_its_worker_fails_alone(node):
    crashed, other = process(node, image(width=scripted.CRASHES), image(9))
    assert (crashed["state"], crashed["cause"], crashed["attempts"]) == ("failed", "crashed", 2)
    assert "Segmentation fault" in crashed["reason"]
    assert other["state"] == "done"


def test_a_retry_from_another_process_is_noticed(node):
    [job] = process(node, image(width=scripted.RAISES))
    with open_store(node.config) as elsewhere:
        retry_job(elsewhere, job["id"], actor="admin")
    kinds = [event["kind"] for event in ended_jobs(node.store)[-1]["events"]]
    assert kinds[kinds.index("retried") :].count("analysing") == 2


def test_a_worker_that_hangs_is_replaced(tmp_path):
    config = make_config(tmp_path, workers={"timeout_seconds": 2, "max_attempts": 1})
    with Node(config, scripted.Scripted) as node:
        hung_pid = node.keepers[0].pid
        hung, other = process(node, image(width=scripted.HANGS), image())
        assert (hung["cause"], other["state"]) == ("timed_out", "done")
        assert not psutil.pid_exists(hung_pid)


def test_a_killed_workers_job_is_done_by_its_successor_and_a_live_image_goes_first(tmp_path):
    config = make_config(tmp_path)
    with Node(config, scripted.Scripted) as node:
        send(node.port, image(width=scripted.WAITS_FOR_GATE), *map(image, range(10)))
        send(node.port, image())
        wait_for_state(node.store, 1, "analysing")
        psutil.Process(node.keepers[0].pid).kill()
        (config.data_dir / scripted.GATE).touch()
        jobs = ended_jobs(node.store)
    assert {job["state"] for job in jobs} == {"done"}
    assert jobs[0]["attempts"] == 2
    assert min(jobs, key=lambda job: job["analysed_at"]) is jobs[-1]


def test_a_resend_takes_the_same_results_to_a_destination_added_since(tmp_path):
    sent = image()
    with Node(make_config(tmp_path), scripted.Scripted) as node:
        [first] = process(node, sent)
    with FakePacs() as pacs:
        config = make_config(tmp_path, destinations=[pacs.destination()])
        with Node(config, scripted.Scripted) as node:
            second, third = process(node, sent, sent)
    assert second["reason"].endswith("now go to pacs") and third["reason"].endswith("stand")
    assert pacs.classes() == [SR, SEG]
    assert [d.SOPInstanceUID for d in pacs.stored] == [
        row["sop_instance_uid"] for row in first["results"]
    ]


def test_an_analysis_that_outlasts_its_lease_keeps_it(node):
    send(node.port, image(width=scripted.WAITS_FOR_GATE))
    job = wait_for_state(node.store, all_jobs(node.store)[-1]["id"], "analysing")
    wait_until(lambda: all_jobs(node.store)[-1]["lease_expires_at"] > job["lease_expires_at"])
    (node.config.data_dir / scripted.GATE).touch()
    assert wait_for_state(node.store, job["id"], "done")["attempts"] == 1


def test_results_that_cannot_be_written_wait_for_room(node, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full:
        full.setattr(Spool, "add_result", fail)
        send(node.port, image())
        wait_until(lambda: "No space left" in str(all_jobs(node.store)[-1]["events"]))
    job = ended_jobs(node.store)[-1]
    assert (job["state"], job["failures"]) == ("done", 0)


def test_a_whole_node_runs_on_postgresql(tmp_path, postgres):
    with FakePacs() as pacs:
        storage = {"database_url": postgres.new_database()}
        config = make_config(tmp_path, storage=storage, destinations=[pacs.destination()])
        with Node(config, scripted.Scripted) as node:
            sent = image(PatientID="A\0B")
            jobs = process(node, sent, sent, image(Modality="CT"))
    assert [job["state"] for job in jobs] == ["done", "skipped", "skipped"]
    assert pacs.classes() == [SR, SEG]


def test_a_node_without_its_model_does_not_start(tmp_path):
    before = {child.pid for child in psutil.Process().children()}
    node = Node(make_config(tmp_path), scripted.missing_weights)
    with pytest.raises(ModelError, match="weights are missing"), node:
        pass
    left = [child for child in psutil.Process().children() if child.pid not in before]
    assert [child for child in left if "resource_tracker" not in str(child.cmdline())] == []
