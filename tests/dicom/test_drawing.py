import itertools
import random
from dataclasses import replace

import cv2
import numpy as np
import pytest

from dicomnode.dicom.colours import BANDS
from dicomnode.dicom.drawing import draw_findings
from dicomnode.dicom.overlay import lay_out
from tests.dicom.cases import ALGORITHM, findings_of, image, measured, read

# Machado, Oliveira and Fernandes 2009, at full severity, on linear RGB.
DICHROMATS = {
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.fixture(scope="module")
def bitewing(tmp_path_factory):
    source = read(image("bitewing"), tmp_path_factory.mktemp("bitewing"))
    return source.radiograph, findings_of(source, "bitewing")


def test_each_line_is_drawn_thin_in_the_colour_of_its_band(bitewing):
    radiograph, findings = bitewing
    picture = draw_findings(radiograph, findings)
    assert picture.shape == (*radiograph.pixels.shape, 3)
    assert (picture[..., 0] != radiograph.pixels).mean() < 0.1
    for site in measured(findings):
        x, y = np.mean([site.reference, site.bone], axis=0).astype(int)
        assert np.abs(picture[y, x].astype(int) - BANDS[site.band]).max() < 40


def test_the_picture_carries_the_notice_and_the_limits(bitewing):
    radiograph, findings = bitewing
    lines = [
        line for label in lay_out(findings, *radiograph.pixels.shape).labels for line in label.lines
    ]
    assert ALGORITHM.notice in lines
    assert any(line.startswith("Not assessed") for line in lines)


@pytest.mark.parametrize("seed", range(12))
def test_crowded_labels_all_lie_inside_the_picture_and_apart(seed, bitewing):
    _, findings = bitewing
    rng = random.Random(seed)
    rows, columns = rng.randrange(300, 1600), rng.randrange(300, 1600)

    def somewhere():
        return columns * rng.betavariate(2, 2), rows * rng.betavariate(0.4, 6)

    objects = tuple(
        replace(
            each,
            crown=None,
            sites=tuple(replace(s, reference=somewhere(), bone=somewhere()) for s in each.sites),
        )
        for each in findings.objects * 2
    )
    crowded = replace(findings, objects=objects)
    labels = lay_out(crowded, rows, columns).labels
    assert sum(label.lines[0].endswith(" mm") for label in labels) == len(measured(crowded))
    covered = np.zeros((rows, columns), np.uint8)
    for left, top, right, bottom in (map(int, label.box) for label in labels):
        assert 0 <= left < right <= columns and 0 <= top < bottom <= rows
        covered[top:bottom, left:right] += 1
    assert covered.max() == 1


@pytest.mark.parametrize("vision", DICHROMATS)
def test_the_colour_blind_can_tell_the_bands_apart(vision):
    linear = (np.array(list(BANDS.values())) / 255) ** 2.2
    seen = np.clip(linear @ np.transpose(DICHROMATS[vision]), 0, 1) ** (1 / 2.2)
    lab = cv2.cvtColor(seen[None].astype(np.float32), cv2.COLOR_RGB2Lab)[0]
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(lab, 2)) > 18
