"""In the real OHIF, lines and masks lie on the radiograph. OHIF calls invisible masks loaded."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.dicom.cases import findings_of, image, measured, read, results_of
from tests.peers import Orthanc
from tests.viewer.ohif import ohif


@pytest.fixture(scope="module")
def pacs(tmp_path_factory):
    with Orthanc(tmp_path_factory.mktemp("pacs")) as orthanc:
        yield orthanc


@pytest.fixture(scope="module")
def viewer(pacs):
    with ohif(pacs) as opened:
        yield opened


def open_study(viewer, pacs, folder, source, findings):
    pacs.upload((folder / "image.dcm").read_bytes())
    for result in results_of(source, findings, kinds=("sr", "seg")).values():
        pacs.upload(result.content)
    viewer.open(source.header.StudyInstanceUID)
    pixels = source.radiograph.pixels
    viewer.wait_to_see(pixels.shape, lambda seen: np.abs(seen[..., 0] - pixels).mean() < 6)


def share_of_faintest_line(seen, findings):
    """How much of its length shows in OHIF's yellow or green, within two pixels."""
    inked = cv2.dilate((seen[..., 1] - seen[..., 2] > 60).astype(np.uint8), np.ones((5, 5)))
    lines = [(site.reference, site.bone) for site in measured(findings)]
    lines += [(site.bone, site.crest) for site in measured(findings) if site.crest]
    points = (np.linspace(*line, 30).astype(int) for line in lines)
    return min(inked[along[:, 1], along[:, 0]].mean() for along in points)


def overlap_with_teeth(seen, findings):
    teeth = np.zeros(seen.shape[:2], np.uint8)
    for finding in findings.objects:
        cv2.fillPoly(teeth, [np.array(finding.outline).astype(np.int32)], 1)
    tinted = np.ptp(seen, axis=2) > 12
    return (tinted & (teeth > 0)).sum() / (tinted | (teeth > 0)).sum()


@pytest.mark.parametrize("shape", [(640, 900), (641, 901)], ids=["whole bytes", "odd size"])
def test_lines_and_masks_lie_on_the_radiograph(shape, viewer, pacs, tmp_path):
    source = read(image(shape=shape), tmp_path)
    # Bone would tint most of the picture, and so hide a tooth that is out of place.
    findings = replace(findings_of(source), bone=())
    open_study(viewer, pacs, tmp_path, source, findings)
    bare = viewer.seen(shape)
    assert share_of_faintest_line(bare, findings) == 0
    assert overlap_with_teeth(bare, findings) < 0.01

    viewer.show("Bone levels")
    viewer.hydrate()
    lines = viewer.wait_to_see(shape, lambda seen: share_of_faintest_line(seen, findings) > 0.95)
    assert np.abs(lines[..., 2] - source.radiograph.pixels).mean() < 10

    viewer.show("Teeth and bone")
    viewer.hydrate()
    viewer.wait_to_see(shape, lambda seen: overlap_with_teeth(seen, findings) > 0.92)


def test_a_report_with_nothing_measurable_shows_as_text(viewer, pacs, tmp_path):
    source = read(image(), tmp_path)
    open_study(viewer, pacs, tmp_path, source, replace(findings_of(source), objects=(), bone=()))
    viewer.show("Bone levels")
    remark = viewer.page.get_by_text("Nothing measurable")
    remark.wait_for()
    assert remark.is_visible()
