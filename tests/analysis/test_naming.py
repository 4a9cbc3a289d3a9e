from dataclasses import replace

import numpy as np
import pytest

from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.anatomy import Landmarks
from dicomnode.analysis.naming import site_name
from dicomnode.analysis.radiograph import Hints
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.analysis.terms import Arch, Side, ToothType, View
from dicomnode.demo.generator import Scene, generate
from tests.analysis.scripted import Scripted, findings_of, implant, tooth

TYPES = dict(zip("ICPMD", ToothType, strict=True)) | {"?": None}
LEFT, RIGHT = Side


def row(letters, mesial=None, arch=Arch.LOWER):
    return [
        implant(110 * i, mesial=mesial, arch=arch)
        if letter == "X"
        else tooth(110 * i, tooth_type=TYPES[letter], mesial=mesial, arch=arch)
        for i, letter in enumerate(letters)
    ]


def turned(structure):
    """A quarter turn anticlockwise, which brings the left side to the bottom."""

    def turn(point):
        return point and (point[1], 400 - point[0])

    sites = [
        Landmarks(s.side, turn(s.reference), turn(s.bone), turn(s.apex)) for s in structure.sites
    ]
    left, top, right, bottom = structure.box
    return replace(structure, box=(top, 400 - right, bottom, 400 - left), sites=tuple(sites))


def test_teeth_and_implants_are_named_by_their_place_in_each_arch():
    structures = [*row("PXM")[::-1], *row("M", arch=Arch.UPPER), *row("M", arch=None)]
    assert [(f.name, f.label) for f in findings_of(*structures).objects] == [
        ("upper, 1st from left", "U1"),
        ("lower, 1st from left", "L1"),
        ("implant, lower, 2nd from left", "L2"),
        ("lower, 3rd from left", "L3"),
        ("1st from left", "#1"),
    ]


def test_sideways_teeth_are_counted_from_the_bottom():
    first, second = findings_of(*map(turned, row("PM"))).objects
    assert (first.tooth_type, second.name) == ("premolar", "lower, 2nd from bottom")
    assert site_name(first, first.sites[0]) == "lower, 1st from bottom, bottom side"
    assert first.sites[0].level_mm == 3.0


def test_the_header_names_the_arch_only_of_a_periapical_whose_picture_does_not():
    hints = Hints(arch=Arch.UPPER)
    assert findings_of(tooth(arch=None), hints=hints).objects[0].arch is Arch.UPPER
    assert findings_of(tooth(), hints=hints).objects[0].arch is Arch.LOWER
    assert findings_of(tooth(arch=None), hints=hints, view=View.BITEWING).objects[0].arch is None


@pytest.mark.parametrize(
    ("mesial", "orientation", "left_surface"),
    [
        (LEFT, None, "mesial"),
        (RIGHT, None, "distal"),
        (RIGHT, ("A", "F"), "distal"),
        (RIGHT, ("L", "F"), "distal"),
        (RIGHT, ("PL", "F"), None),
        (None, ("A", "F"), None),
        (None, None, None),
    ],
)
def test_the_picture_gives_the_surface_unless_the_header_contradicts_it(
    mesial, orientation, left_surface
):
    findings = findings_of(tooth(mesial=mesial), hints=Hints(orientation=orientation))
    assert findings.objects[0].sites[0].surface == left_surface


@pytest.mark.parametrize(("orientation", "surface"), [(("F", "A"), "mesial"), (("F", "P"), None)])
def test_for_sideways_teeth_the_orientation_of_the_columns_counts(orientation, surface):
    findings = findings_of(turned(tooth(mesial=LEFT)), hints=Hints(orientation=orientation))
    assert findings.objects[0].sites[0].surface == surface


@pytest.mark.parametrize(
    ("letters", "mesial", "hints", "numbers"),
    [
        ("PMM", LEFT, Hints(teeth=(35, 36, 37)), [35, 36, 37]),
        ("MMP", None, Hints(teeth=(45, 46, 47)), [47, 46, 45]),
        ("MMP", RIGHT, Hints(teeth=(35, 36, 37)), [37, 36, 35]),  # mirrored
        ("PMM", LEFT, Hints(teeth=(36,)), [None, 36, None]),
        ("PMM", LEFT, Hints(teeth=(37,)), [None, None, None]),  # 36 and 37, or 37 and 38
        ("MM", LEFT, Hints(teeth=(36, 37, 38)), [None, None]),
        ("MM", None, Hints(teeth=(36, 37)), [None, None]),
        ("MM", None, Hints(teeth=(36, 37), orientation=("A", "F")), [37, 36]),
        ("MM", None, Hints(teeth=(36, 37), orientation=("L", "F")), [None, None]),
        ("PXM", LEFT, Hints(teeth=(35, 36, 37)), [35, 36, 37]),
        ("DDM", LEFT, Hints(teeth=(74, 75, 36)), [74, 75, 36]),
        ("IIII", None, Hints(teeth=(31, 32, 41, 42), orientation=("L", "F")), [42, 41, 31, 32]),
        ("IIII", None, Hints(teeth=(31, 32, 41, 42)), [None] * 4),
        ("PMM", LEFT, Hints(), [None] * 3),
        ("PMM", LEFT, Hints(teeth=(25, 26, 27)), [None] * 3),
        ("PMM", LEFT, Hints(teeth=(31, 32, 33)), [None] * 3),
        ("PMM", LEFT, Hints(teeth=(35, 36, 37), laterality="R"), [None] * 3),
        ("PMM", LEFT, Hints(teeth=(35, 36, 37), orientation=("A", "F")), [None] * 3),
    ],
)
def test_a_tooth_is_numbered_only_where_header_and_picture_leave_no_doubt(
    letters, mesial, hints, numbers
):
    assert [f.fdi for f in findings_of(*row(letters, mesial), hints=hints).objects] == numbers


def test_a_numbered_tooth_has_a_mesial_side():
    premolar, _ = findings_of(*row("PM"), hints=Hints(teeth=(35, 36))).objects
    assert (site_name(premolar, premolar.sites[0]), premolar.label) == ("tooth 35, mesial", "35")


@pytest.mark.parametrize("scene", Scene)
def test_whichever_of_its_teeth_a_true_header_lists_no_number_is_wrong(scene):
    rng = np.random.default_rng(1)
    for seed in range(2):
        made = generate(scene, seed)
        truth = dict(zip((s.box for s in made.anatomy.structures), made.teeth, strict=True))
        analyser = Analyser(Scripted(made.anatomy), AnalysisSettings())
        for share in (1, 0.7, 0.7, 0.4, 0.4):
            hints = Hints(teeth=tuple(fdi for fdi in made.teeth if rng.random() < share))
            for finding in analyser.analyse(replace(made.radiograph, hints=hints)).objects:
                assert finding.fdi == truth[finding.box] or (share < 1 and finding.fdi is None)
