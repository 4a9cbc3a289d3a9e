import json
import math
import random
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from dicomnode.analysis.anatomy import Landmarks, Structure
from dicomnode.analysis.geometry import Scale
from dicomnode.analysis.measuring import measure_sites
from dicomnode.analysis.radiograph import Hints, Spacing
from dicomnode.analysis.report import dump_findings, findings_json, load_findings
from dicomnode.analysis.settings import AnalysisSettings, BandLimits
from dicomnode.analysis.terms import Band, DefectClass, Kind, Side, ToothType
from dicomnode.errors import UnreadableError
from tests.analysis.scripted import findings_of, implant, site_of, tooth


def test_level_and_loss_come_from_reference_bone_and_apex():
    site = site_of(tooth(level=30, root=150))
    assert (site.level_mm, site.loss_percent, site.not_measurable) == (3.0, 20.0, None)


def test_without_a_spacing_there_are_no_millimetres():
    site = site_of(tooth(level=60, crest=(80, 120)), spacing=None)
    assert (site.level_mm, site.defect_depth_mm, site.loss_percent) == (None, None, 40.0)


@pytest.mark.parametrize("root", [None, 350, 20], ids=["absent", "outside", "implausible"])
def test_without_an_apex_in_the_picture_there_is_no_percentage(root):
    site = site_of(tooth(level=30, root=root))
    assert (site.level_mm, site.apex, site.loss_percent) == (3.0, None, None)


def test_rows_and_columns_are_scaled_separately():
    landmarks = Landmarks(Side.LEFT, (100, 100), (115, 140), (100, 200), crest=(100, 110))
    site = site_of(tooth(sites=(landmarks,)), spacing=Spacing(0.2, 0.1, "PixelSpacing"))
    assert (site.level_mm, site.loss_percent, site.defect_depth_mm) == (5.0, 50.0, 3.0)
    assert site.defect_angle == round(45 - math.degrees(math.atan(3 / 4)), 1)


@pytest.mark.parametrize(
    ("level", "root", "band"),
    [
        (20, 55, Band.NORMAL),
        (21, 150, Band.LOW),
        (30, 200, Band.MEDIUM),
        (65, 200, Band.MEDIUM),
        (66, 200, Band.HIGH),
        (20, None, Band.NORMAL),
        (40, None, Band.MEDIUM),
        (41, None, Band.HIGH),
        (20.4, 100, Band.NORMAL),  # it reads 2.0 mm
    ],
)
def test_bands(level, root, band):
    assert site_of(tooth(level=level, root=root)).band is band


@pytest.mark.parametrize(
    ("level", "root", "band"),
    [
        (30, 150, None),
        (18, 70, None),
        (45, 150, Band.MEDIUM),
        (60, 150, Band.HIGH),
        (60, None, None),
    ],
)
def test_without_a_spacing_what_may_be_health_gets_no_band(level, root, band):
    assert site_of(tooth(level=level, root=root), spacing=None).band is band


def test_band_limits_are_configurable_and_must_rise():
    settings = AnalysisSettings(bands=BandLimits(normal_mm=3))
    assert site_of(tooth(level=30), settings=settings).band is Band.NORMAL
    with pytest.raises(ValidationError, match="medium_percent must be less"):
        BandLimits(medium_percent=40)


@pytest.mark.parametrize(("age", "band"), [(0, None), (17, None), (18, Band.HIGH)])
def test_children_get_numbers_but_no_bands(age, band):
    site = site_of(tooth(level=60), hints=Hints(age_years=age))
    assert (site.level_mm, site.band) == (6.0, band)


def test_primary_teeth_and_implants_get_no_band():
    assert site_of(tooth(level=60, tooth_type=ToothType.PRIMARY)).band is None
    site = site_of(implant(level=60, root=100))
    assert (site.level_mm, site.loss_percent, site.band) == (6.0, 60.0, None)


@pytest.mark.parametrize("level", [0, -12])
@pytest.mark.parametrize("root", [100, None])
def test_an_implant_reads_zero_where_bone_reaches_or_passes_its_shoulder(level, root):
    site = site_of(implant(level=level, root=root, crest=(70, 60)))
    assert (site.level_mm, site.bone, site.defect_angle) == (0.0, site.reference, None)


def test_loss_stops_at_the_apex():
    site = site_of(tooth(level=160, root=150))
    assert (site.loss_percent, site.bone) == (100.0, site.apex)


@pytest.mark.parametrize(
    ("crest", "angle", "name"),
    [((70, 120), 36.9, DefectClass.NARROW), ((69, 120), 37.8, DefectClass.WIDE)],
)
def test_a_defect_is_narrow_up_to_37_degrees(crest, angle, name):
    site = site_of(tooth(level=60, crest=crest))
    assert (site.defect_angle, site.defect_class, site.defect_depth_mm) == (angle, name, 4.0)


@pytest.mark.parametrize("options", [{}, {"spacing": None}], ids=["spacing", "none"])
@pytest.mark.parametrize(("crest_y", "is_defect"), [(145, True), (146, False), (190, False)])
def test_a_defect_is_at_least_one_and_a_half_millimetres_deep(options, crest_y, is_defect):
    site = site_of(tooth(level=60, crest=(60, crest_y)), **options)
    assert (site.defect_angle is not None, site.crest is not None) == (is_defect, is_defect)


@pytest.mark.parametrize(
    ("structure", "reason"),
    [
        (tooth(assessable=False), "unerupted tooth or root remnant"),
        (tooth(level=None), "the bone margin is not seen"),
        (tooth(level=math.nan), "the bone margin is not seen"),
        (tooth(sites=()), "the cemento-enamel junction is not seen"),
        (implant(sites=()), "the shoulder is not seen"),
        (tooth(level=60, crest=(70, 120), confidence=0.09), "the model is unsure of the landmarks"),
        (tooth(confidence=math.nan), "the model is unsure of the landmarks"),
    ],
)
def test_a_site_that_is_not_measurable_has_a_reason_and_neither_points_nor_numbers(
    structure, reason
):
    sites = findings_json(findings_of(structure))["objects"][0]["sites"]
    assert [site["side"] for site in sites] == ["left", "right"]
    for site in sites:
        given = {key for key, value in site.items() if value is not None}
        assert given - {"confidence"} == {"side", "not_measurable"}
        assert site["not_measurable"] == reason


def test_the_least_confidence_itself_is_enough():
    assert site_of(tooth(confidence=0.1)).level_mm == 3.0


@pytest.mark.parametrize("options", [{}, {"spacing": None}], ids=["spacing", "none"])
def test_a_known_implant_length_is_the_scale(options):
    findings = findings_of(implant(root=100), tooth(x=300), implant_length_mm=12, **options)
    assert [finding.sites[0].level_mm for finding in findings.objects] == [3.6, 3.6]
    assert (findings.spacing.source, findings.spacing.calibrated) == ("implant length", True)


@pytest.mark.parametrize(
    ("structures", "length", "cause"),
    [
        ((implant(root=None), tooth(x=300)), 10, "no implant is seen from shoulder to tip"),
        ((implant(root=100), implant(x=300, root=120)), 10, "differ in length"),
        ((implant(confidence=0.01),), 10, "no implant is seen from shoulder to tip"),
        ((implant(),), 0, "cannot be 0 mm long"),
    ],
)
def test_an_implant_length_that_fits_no_one_implant_is_refused(structures, length, cause):
    with pytest.raises(UnreadableError, match=cause):
        findings_of(*structures, implant_length_mm=length)


def test_reported_values_follow_from_reported_points_wherever_they_lie():
    rng = np.random.default_rng(0)
    measured = 0
    for _ in range(300):
        points = rng.uniform(-20, 420, (2, 4, 2)).astype(np.float32)
        sites = tuple(
            Landmarks(side, *(tuple(p) if rng.random() < 0.9 else None for p in four))
            for side, four in zip(Side, points, strict=True)
        )
        findings = findings_of(replace(rng.choice([tooth, implant])(), sites=sites))
        assert load_findings(dump_findings(findings)) == findings
        line = json.loads(json.dumps(findings_json(findings), allow_nan=False))
        for site in line["objects"][0]["sites"]:
            reference, bone, apex, crest = (site[k] for k in ("reference", "bone", "apex", "crest"))
            assert bool(reference and bone) != bool(site["not_measurable"])
            if site["not_measurable"]:
                continue
            measured += 1
            level = math.dist(reference, bone)
            assert site["level_mm"] == pytest.approx(level / 10, abs=0.051)
            if apex:
                loss = 100 * level / math.dist(reference, apex)
                assert site["loss_percent"] == pytest.approx(loss, abs=0.051)
                assert site["loss_percent"] <= 100
            if crest:
                turn = complex(*np.subtract(crest, bone)) / complex(*np.subtract(reference, bone))
                angle = abs(np.angle(turn, deg=True))
                assert site["defect_angle"] == pytest.approx(angle, abs=0.051)
    assert measured > 200


def test_a_line_has_the_same_keys_with_and_without_findings():
    assert findings_json(None).keys() == findings_json(findings_of(tooth())).keys()


def test_a_tooth_whose_root_is_cut_off_keeps_its_level():
    rng = random.Random(0)
    for _ in range(200):
        # A molar at the picture's edge: nearly all crown, whose outline's corners crowd anywhere.
        corners = [(0, 0), (110, 0), (110, 80), (0, 80)]
        crown = (*corners, (rng.uniform(20, 90), rng.choice([0, 80])))
        seen = Landmarks(Side.LEFT, (5, 55), (5 + rng.uniform(-10, 10), 80))
        other = Landmarks(Side.RIGHT, rng.choice([None, (105, 78)]))
        cut_off = Structure(Kind.TOOTH, (0, 0, 110, 80), crown=crown, sites=(seen, other))
        assert measure_sites(cut_off, Scale(0.1, 0.1, known=True), 0)[0].level_mm >= 2.5


@pytest.mark.parametrize(("level", "level_mm"), [(-8, 0.0), (-30, None)])
def test_bone_far_up_a_crown_is_no_level_of_zero(level, level_mm):
    site = site_of(tooth(level=level))
    assert (site.level_mm, bool(site.not_measurable)) == (level_mm, level_mm is None)
