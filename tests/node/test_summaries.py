"""A study's summary. The tests take the summariser's steps themselves, at the moments they mean."""

import copy
import io
from datetime import timedelta

import pytest
from pydicom import dcmread, uid
from sqlalchemy import select

from dicomnode.config.summary import SummarySettings
from dicomnode.jobs import retention, summaries
from dicomnode.jobs.arrivals import Origin
from dicomnode.jobs.states import Channel
from dicomnode.jobs.tables import deliveries, events, now, results
from dicomnode.node.cleaner import Cleaner
from dicomnode.node.roles import Role
from dicomnode.node.summariser import Summariser
from dicomnode.node.supervisor import Node
from tests.node import scripted
from tests.node.harness import (
    FakePacs,
    all_jobs,
    ended_jobs,
    image,
    make_config,
    part10,
    process,
    send,
    summary_text,
    wait_for_state,
)
from tests.node.ordeal import referenced
from tests.peers import wait_until


@pytest.fixture(scope="module")
def pacs():
    with FakePacs() as running:
        yield running


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def node(request, tmp_path_factory, pacs):
    on_server = request.param == "postgresql"
    url = request.getfixturevalue("postgres").new_database() if on_server else None
    rule = {"match": {"RequestedProcedureID": "TRIAL"}, "results": ["summary"]}
    config = make_config(
        tmp_path_factory.mktemp("node"),
        destinations=[pacs.destination(), pacs.destination("trial", **rule)],
        storage={"database_url": url},
        summary={"quiet_seconds": 3600},
    )
    with Node(config, scripted.Scripted, roles=set(Role) - {Role.CONSOLE}) as running:
        yield running


@pytest.fixture
def go_quiet(node):
    """Returns the summaries that are made if nothing more comes."""
    impatient = {"summary": SummarySettings(quiet_seconds=1e-6)}
    summariser = Summariser(node.store, node.config.model_copy(update=impatient))

    def stored():
        query = select(results.c.file).where(results.c.kind == "summary").order_by(results.c.id)
        with node.store.database.read() as connection:
            return connection.scalars(query).all()

    def run():
        before = len(stored())
        while summariser.step():
            pass
        return [dcmread(node.store.spool.path(name)) for name in stored()[before:]]

    run()
    return run


def study(count, **attributes):
    shared = {"StudyInstanceUID": uid.generate_uid(None), "PatientID": "P1"} | attributes
    return [image(seed, **shared) for seed in range(count)]


def changed(dataset, **attributes):
    dataset = copy.deepcopy(dataset)
    dataset.update(attributes)
    return dataset


def replaced_by(summary):
    return referenced(summary, "PredecessorDocumentsSequence")


def test_one_summary_follows_the_results_and_counts_what_failed(node, pacs, go_quiet):
    *sound, truncated, blank = study(4, SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Zoë")
    truncated.PixelData, blank.PixelData = b"\1\2", bytes(len(blank.PixelData))
    assert process(node, *sound, truncated, blank)[0]["state"] == "done"
    assert not Summariser(node.store, node.config).step()
    [summary] = go_quiet()
    assert "4 received: 2 analysed, 1 skipped, 1 failed" in summary_text(summary)
    assert "4 measured" in summary_text(summary)
    assert (summary.PatientName, summary.PatientID) == ("Müller^Zoë", "P1")
    assert (summary.StudyInstanceUID, replaced_by(summary)) == (blank.StudyInstanceUID, [])
    wait_until(lambda: summary.SOPInstanceUID in [d.SOPInstanceUID for d in pacs.stored])
    assert go_quiet() == []


def test_a_late_image_gives_a_summary_that_names_its_predecessor_and_a_resend_none(node, go_quiet):
    early, late = study(2)
    process(node, early)
    [first] = go_quiet()
    process(node, early, first)
    assert go_quiet() == []
    process(node, late)
    [second] = go_quiet()
    assert "2 received: 2 analysed" in summary_text(second)
    assert replaced_by(second) == [first.SOPInstanceUID]


def test_a_study_in_which_all_failed_says_so_until_the_image_comes_whole(node, go_quiet):
    [whole] = study(1)
    process(node, changed(whole, PixelData=b"\1\2"))
    assert "1 received: 0 analysed, 0 skipped, 1 failed" in summary_text(*go_quiet())
    process(node, whole)
    assert "1 received: 1 analysed, 0 skipped, 0 failed" in summary_text(*go_quiet())


def test_a_study_that_returns_to_an_earlier_state_says_so_anew(node, go_quiet):
    [whole] = study(1)
    made = []
    for version in (whole, changed(whole, PixelData=b"\1\2")) * 2:
        process(node, version)
        made += go_quiet()
    assert ["Incomplete" in summary_text(each) for each in made] == [False, True] * 2
    assert [replaced_by(each) for each in made[1:]] == [[each.SOPInstanceUID] for each in made[:-1]]
    process(node, version)
    assert go_quiet() == []


def test_a_study_without_a_radiograph_gets_none(node, go_quiet):
    blank, ct = study(2)
    process(node, changed(blank, PixelData=bytes(len(blank.PixelData))), changed(ct, Modality="CT"))
    assert go_quiet() == []


def test_an_image_without_uids_counts_once_in_the_study_of_its_results(node, go_quiet):
    bare = image(StudyInstanceUID=None, PatientID="BARE")
    job, _ = process(node, bare, bare)
    [summary] = go_quiet()
    assert summary.StudyInstanceUID == job["results"][0]["study_instance_uid"]
    assert "1 received: 1 analysed" in summary_text(summary)


def test_a_corrected_image_leaves_the_wrong_patients_summary(node, go_quiet):
    one, other = study(2)
    process(node, one, other)
    [mixed] = go_quiet()
    process(node, changed(other, PatientID="P2"))
    of = {summary.PatientID: summary for summary in go_quiet()}
    assert "1 analysed, 1 skipped" in summary_text(of["P1"])
    assert (replaced_by(of["P1"]), replaced_by(of["P2"])) == ([mixed.SOPInstanceUID], [])
    process(node, changed(one, PatientID="P2"))
    [last] = go_quiet()
    assert (last.PatientID, "2 received: 2 analysed" in summary_text(last)) == ("P2", True)
    assert replaced_by(last) == [of["P2"].SOPInstanceUID, of["P1"].SOPInstanceUID]


def test_an_upload_is_sent_nowhere_and_counts_only_once_it_really_comes(node, go_quiet):
    tried, other = study(2)
    for dataset in (tried, other):
        node.intake.accept(io.BytesIO(part10(dataset)), Origin("admin", channel=Channel.UPLOAD))
    job = ended_jobs(node.store)[-1]
    assert ([row["kind"] for row in job["results"]], job["deliveries"]) == (["sr", "seg"], [])
    assert go_quiet() == []
    process(node, tried)
    assert "1 received: 1 analysed" in summary_text(*go_quiet())


def test_a_destination_with_a_rule_gets_it_only_if_every_image_fits(node, go_quiet):
    def destinations():
        [summary] = go_quiet()
        query = select(deliveries.c.destination).join(results)
        with node.store.database.read() as connection:
            chosen = results.c.sop_instance_uid == str(summary.SOPInstanceUID)
            return sorted(connection.scalars(query.where(chosen)))

    fits, other = study(2)
    process(node, changed(fits, RequestedProcedureID="TRIAL"))
    assert destinations() == ["pacs", "trial"]
    process(node, other)
    assert destinations() == ["pacs"]


def test_a_study_is_not_quiet_while_an_image_waits(node, go_quiet):
    first, slow = study(2, width=scripted.WAITS_FOR_GATE)
    send(node.port, changed(first, PixelData=b"\1\2"), slow)
    wait_for_state(node.store, all_jobs(node.store)[-1]["id"], "analysing")
    assert go_quiet() == []
    (node.config.data_dir / scripted.GATE).touch()
    ended_jobs(node.store)
    assert "2 received" in summary_text(*go_quiet())


@pytest.mark.parametrize("meanwhile", ["a kill", "another machine", "an image"])
def test_whatever_happens_while_it_is_made_there_is_one(node, go_quiet, monkeypatch, meanwhile):
    early, late = study(2)
    process(node, early)
    write, made = node.store.spool.add_result, []

    def interrupted(label, content):
        monkeypatch.undo()
        name = write(label, content)
        if meanwhile == "a kill":
            raise KeyboardInterrupt
        made.append(go_quiet() if meanwhile == "another machine" else process(node, late))
        return name

    monkeypatch.setattr(node.store.spool, "add_result", interrupted)
    if meanwhile == "a kill":
        with pytest.raises(KeyboardInterrupt):
            go_quiet()
    [summary] = go_quiet()
    assert f"{2 if meanwhile == 'an image' else 1} received" in summary_text(summary)
    assert (replaced_by(summary), go_quiet()) == ([], [])


def test_a_study_that_cannot_be_summed_up_says_why_and_holds_up_no_other(node, go_quiet):
    lost, _ = process(node, *study(1), *study(1, PatientID="OTHER"))
    node.store.spool.remove(lost["file"])
    assert [summary.PatientID for summary in go_quiet()] == ["OTHER"]
    with node.store.database.read() as connection:
        told = select(events.c.detail).where(events.c.study_id == lost["study_id"])
        assert connection.scalars(told).all() == ["none of its images can be read"]


def test_an_endless_study_gets_none(node, go_quiet, monkeypatch, caplog):
    monkeypatch.setattr(summaries, "MOST_JOBS", 2)
    process(node, *study(3))
    assert go_quiet() == [] and "over 2 jobs" in caplog.text


def test_an_image_that_comes_after_the_purge_replaces_no_fuller_summary(
    node, go_quiet, monkeypatch
):
    early, late = study(2)
    process(node, early)
    go_quiet()
    pending = select(deliveries.c.id).where(deliveries.c.state == "pending")
    with node.store.database.read() as connection:
        wait_until(lambda: not connection.scalars(pending).all())
    monkeypatch.setattr(retention, "now", lambda: now() + timedelta(days=31))
    Cleaner(node.store, node.config).step()
    process(node, late)
    [summary] = go_quiet()
    assert "1 received" in summary_text(summary) and replaced_by(summary) == []
