import numpy as np
import pytest
from pydantic import ValidationError
from pydicom import Dataset

from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.anatomy import Anatomy
from dicomnode.analysis.radiograph import Hints, Radiograph
from dicomnode.analysis.rules import Match, Rule
from dicomnode.analysis.settings import AnalysisSettings, BandLimits
from dicomnode.analysis.terms import Arch, View
from dicomnode.errors import OutOfScopeError
from tests.analysis.scripted import PIXELS, Scripted, findings_of, implant, tooth

RADIOGRAPH = Radiograph(PIXELS)


def analyser(*rules, intraoral=True):
    method = Scripted(Anatomy(intraoral, View.PERIAPICAL, (tooth(),)))
    parsed = [Rule(name=name, match=match, action=action) for name, match, action in rules]
    return Analyser(method, AnalysisSettings(), parsed)


@pytest.fixture
def header():
    code = Dataset()
    code.CodeValue = "D0274"
    header = Dataset()
    header.SeriesDescription = "Left BW [2] "
    header.ImageType = ["ORIGINAL", "PRIMARY"]
    header.Rows = 640
    header.ProcedureCodeSequence = [Dataset(), code]
    header.add_new(0x00091001, "UN", b"ROOM 3\0")
    return header


@pytest.mark.parametrize(
    ("conditions", "matches"),
    [
        ({}, True),
        ({"calling_ae": "sensor?"}, True),
        ({"calling_ae": "SENSOR"}, False),
        ({"SeriesDescription": "*bw*"}, True),
        ({"SeriesDescription": "Left BW [2]"}, True),
        ({"SeriesDescription": "Left.*"}, False),
        ({"SeriesDescription": ["PA", "*BW*"]}, True),
        ({"SeriesDescription": "*BW*", "calling_ae": "PACS"}, False),
        ({"(0008,103e)": "left*"}, True),
        ({"0009,1001": "room 3"}, True),
        ({"ImageType": "PRIMARY"}, True),
        ({"ImageType": "ORIGINAL\\PRIMARY"}, True),
        ({"Rows": 640}, True),
        ({"ProcedureCodeSequence.CodeValue": "D027?"}, True),
        ({"StationName": ""}, True),
        ({"StationName": "?*"}, False),
    ],
)
def test_matching(header, conditions, matches):
    assert Match(conditions).matches(header, "SENSOR1\0") is matches


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"SeriesDescriptoin": "BW"}, "did you mean SeriesDescription"),
        ({"modality": "IO"}, "did you mean Modality"),
        ({"Modality": []}, "empty list"),
        ({"Modality.CodeValue": "x"}, "Modality is no sequence"),
        ({"ProcedureCodeSequence": "x"}, "name an attribute inside"),
    ],
)
def test_a_condition_that_could_never_match_is_refused(conditions, message):
    with pytest.raises(ValidationError, match=message):
        Match(conditions)


def test_the_first_matching_rule_decides_and_is_named(header):
    rules = [
        ("other room", {"calling_ae": "X"}, "skip"),
        ("wings", {"SeriesDescription": "*BW*"}, "bitewing"),
        ("rest", {}, "skip"),
    ]
    findings = analyser(*rules).analyse(RADIOGRAPH, header, "SENSOR")
    assert (findings.view, findings.pipelines) == ("bitewing", ("bitewing",))
    expected = 'bitewing by rule "wings", although the picture looks periapical'
    assert findings.routing_reason == expected


def test_a_rule_skips_before_the_model_runs_unless_an_earlier_one_makes_an_exception():
    routed = analyser(("ours", {"calling_ae": "SENSOR"}, "picture"), ("rest", {}, "skip"))
    with pytest.raises(OutOfScopeError, match='rule "rest"'):
        routed.analyse(RADIOGRAPH, None, "OTHER")
    assert routed.method.calls == 0
    assert routed.analyse(RADIOGRAPH, None, "SENSOR").view is View.PERIAPICAL


def test_the_users_choice_outranks_the_rules():
    findings = analyser(("all", {}, "skip")).analyse(RADIOGRAPH, view=View.BITEWING)
    assert findings.routing_reason.startswith("bitewing by the user's choice")


def test_the_picture_outranks_the_header_and_the_reason_says_so():
    reason = findings_of(tooth(), hints=Hints(view=View.BITEWING)).routing_reason
    assert reason == "periapical by the picture, although the header says bitewing"


def test_for_a_method_that_names_no_view_the_header_and_then_the_arches_decide():
    both = tooth(), tooth(arch=Arch.UPPER)
    assert findings_of(*both, view=None, hints=Hints(view=View.PERIAPICAL)).view == "periapical"
    assert findings_of(*both, view=None).view == "bitewing"
    assert findings_of(tooth(), view=None).view == "periapical"


@pytest.mark.parametrize("view", View)
def test_the_implant_pipeline_runs_in_addition(view):
    assert findings_of(tooth(), implant(x=300), view=view).pipelines == (view, "implant")


def test_an_intraoral_picture_with_nothing_in_it_is_a_normal_result():
    assert findings_of().objects == ()


def test_no_rule_or_choice_gets_another_kind_of_picture_measured():
    with pytest.raises(OutOfScopeError, match="not an intraoral radiograph"):
        analyser(("all", {}, "bitewing"), intraoral=False).analyse(RADIOGRAPH, view=View.BITEWING)


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_blank_image_is_skipped_even_with_a_mark_on_it(grey):
    pixels = np.full((400, 600), grey, np.uint8)
    pixels[:12, :12] = 255 - grey
    with pytest.raises(OutOfScopeError, match="blank"):
        analyser(("all", {}, "bitewing")).analyse(Radiograph(pixels))


def test_a_thumbnail_is_skipped():
    with pytest.raises(OutOfScopeError, match="too small"):
        analyser().analyse(Radiograph(PIXELS[:40]))


def test_the_digest_changes_with_what_shapes_a_result_and_nothing_else():
    plain = AnalysisSettings().digest()
    assert AnalysisSettings(device="cpu", max_pixels=5).digest() == plain
    assert analyser(("elsewhere", {"calling_ae": "X"}, "bitewing")).digest() == plain
    digests = [
        plain,
        AnalysisSettings(least_confidence=0.9).digest(),
        AnalysisSettings(bands=BandLimits(high_mm=5)).digest(),
        analyser(("all", {}, "bitewing")).digest(),
        analyser().digest(view=View.PERIAPICAL),
        analyser().digest(implant_length_mm=10),
    ]
    assert len(set(digests)) == len(digests)
