"""What DCMTK's storescu and a forwarding Orthanc send, through the listener to results."""

import pytest
from pydicom import dcmread, uid

from dicomnode.dicom.kinds import ResultKind
from dicomnode.dicom.syntaxes import DECODABLE
from dicomnode.node.roles import Role
from dicomnode.node.supervisor import Node
from tests.dicom.test_inputs import LOSSY, converted
from tests.node import scripted
from tests.node.connected import address_of
from tests.node.harness import FakePacs, all_jobs, ended_jobs, image, make_config, part10
from tests.peers import Orthanc, free_port, storescu, wait_until

ROLES = [role for role in Role if role is not Role.CONSOLE]
EVERY_KIND = {"results": list(ResultKind)}
SOON = {"quiet_seconds": 0.2}


@pytest.fixture(scope="module")
def pacs():
    with FakePacs() as running:
        yield running


@pytest.fixture(scope="module")
def node(tmp_path_factory, pacs):
    destinations = [pacs.destination(**EVERY_KIND)]
    config = make_config(tmp_path_factory.mktemp("node"), destinations=destinations, summary=SOON)
    with Node(config, scripted.Scripted, roles=ROLES) as running:
        yield running


def jobs_for(node, folder, *contents):
    """storescu offers each file in its own syntax alone."""
    files = [folder / f"{number}.dcm" for number in range(len(contents))]
    for file, content in zip(files, contents, strict=True):
        file.write_bytes(content)
    headers = [dcmread(file, stop_before_pixels=True) for file in files]
    pairs = sorted({(h.SOPClassUID, h.file_meta.TransferSyntaxUID) for h in headers})
    lines = ["[[TransferSyntaxes]]"]
    for number, (_, syntax) in enumerate(pairs, 1):
        lines += [f"[ONLY{number}]", f"TransferSyntax1 = {syntax}"]
    lines += ["[[PresentationContexts]]", "[OWN]"]
    lines += [f"PresentationContext{n} = {pair[0]}\\ONLY{n}" for n, pair in enumerate(pairs, 1)]
    lines += ["[[Profiles]]", "[OWN]", "PresentationContexts = OWN", ""]
    (folder / "profile.cfg").write_text("\n".join(lines))
    storescu(node.port, "DICOMNODE", *files, options=["-xf", folder / "profile.cfg", "OWN"])
    return ended_jobs(node.store)[-len(files) :]


def test_each_syntax_arrives_as_sent_and_only_a_lossy_copy_is_a_new_image(node, tmp_path):
    original, contents = image(), []
    syntaxes = [syntax for syntax in DECODABLE if "HTJ2K" not in syntax.keyword]  # newer than DCMTK
    for syntax in syntaxes:
        converted(original, syntax, tmp_path)
        contents.append((tmp_path / "converted.rvg").read_bytes())
    jobs = jobs_for(node, tmp_path, *contents)
    assert [job["transfer_syntax_uid"] for job in jobs] == syntaxes
    first, *others = jobs
    assert (first["state"], len(first["results"])) == ("done", 4)
    for job in others:
        if job["transfer_syntax_uid"] in LOSSY:  # two of them may decode to the same pixels
            assert job["state"] != "failed" and job["duplicate_of"] != first["id"]
        else:
            assert (job["duplicate_of"], job["results"]) == (first["id"], [])
    assert others[-1]["state"] == "done"


def test_each_kind_of_result_is_skipped_with_its_own_or_a_coerced_uid(node, pacs, tmp_path):
    jobs_for(node, tmp_path, part10(image(1, StudyInstanceUID=None, PatientID="RETURNS")))

    def results():
        return [dataset for dataset in pacs.stored if dataset.PatientID == "RETURNS"]

    wait_until(lambda: len(results()) == len(ResultKind))
    own, coerced = [part10(dataset) for dataset in results()], []
    for dataset in results():
        for keyword in ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID"):
            setattr(dataset, keyword, uid.generate_uid())
        dataset.Manufacturer = dataset.ManufacturerModelName = "The PACS"
        coerced.append(part10(dataset))
    jobs = jobs_for(node, tmp_path, *own, *coerced)
    assert [(job["state"], job["file"]) for job in jobs] == [("skipped", None)] * 12


def test_orthanc_forwarding_even_our_results_does_not_loop(tmp_path):
    script = tmp_path / "forward.lua"
    script.write_text('function OnStoredInstance(id) SendToModality(id, "DICOMNODE") end')
    port = free_port()
    with Orthanc(tmp_path, modalities={"DICOMNODE": port}, LuaScripts=[str(script)]) as pacs:
        destinations = [address_of(pacs) | EVERY_KIND]
        config = make_config(
            tmp_path, listener={"port": port}, destinations=destinations, summary=SOON
        )
        with Node(config, scripted.Scripted, roles=ROLES) as node:
            pacs.upload(part10(image()))
            wait_until(lambda: len(all_jobs(node.store)) == 6)
            assert [job["state"] for job in ended_jobs(node.store)] == ["done"] + ["skipped"] * 5
        assert len(pacs.instances()) == 6
