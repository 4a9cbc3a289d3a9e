"""Hints, repairs and identity."""

import numpy as np
import pytest
from pydicom import config, uid
from pydicom.sr.codedict import codes as dictionary

from dicomnode.analysis.terms import Arch, View
from dicomnode.dicom import codes
from dicomnode.dicom.codes import Code, code_dataset
from dicomnode.dicom.gate import PLACEHOLDER_CLASS, rule_out
from dicomnode.dicom.reading import read_source, tolerating_values
from dicomnode.dicom.repair import PATIENT, STUDY
from dicomnode.dicom.teeth import fdi_number, tooth_code
from dicomnode.dicom.wrapping import wrap
from tests.dicom.cases import MAX_PIXELS, complaints, generated, image, parsed, read, results_of
from tests.peers import Orthanc

UIDS = ("SOPClassUID", "SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID")


def coded(*values):
    return [code_dataset(Code(value, "SCT", "meaning")) for value in values]


def carelessly(**attributes):
    with tolerating_values(), config.disable_value_validation():
        return image(**attributes)


def without_uids(turns=1, **attributes):
    """As EWOOSOFT's software saves it."""
    absent = (*UIDS, "AnatomicRegionSequence", "PatientOrientation", "ImageLaterality")
    pixels = np.rot90(generated("periapical-lower").pixels, turns)
    attributes = dict.fromkeys(absent) | {"PixelSpacing": [0.04, 0.04]} | attributes
    dataset = wrap(pixels, spacing_mm=None, **attributes)
    dataset.file_meta.MediaStorageSOPClassUID = PLACEHOLDER_CLASS
    return dataset


@pytest.mark.parametrize(
    ("attributes", "hint", "expected"),
    [
        ({"SeriesDescription": "BW right"}, "view", View.BITEWING),
        ({"SeriesDescription": "4BWX"}, "view", View.BITEWING),
        ({"ImageComments": "PA #30", "StudyDescription": "Bitewings"}, "view", View.PERIAPICAL),
        ({"StudyDescription": "2 BW + 1 PA"}, "view", None),
        ({"SeriesDescription": "Pain, subway accident"}, "view", None),
        ({"ProcedureCodeSequence": coded("241046008")}, "view", View.BITEWING),
        ({"PerformedProtocolCodeSequence": coded("D0220")}, "view", View.PERIAPICAL),
        ({"PrimaryAnatomicStructureSequence": coded("866006002", "T-54400")}, "teeth", (36, 35)),
        ({"PrimaryAnatomicStructureSequence": coded("422653006")}, "arch", Arch.UPPER),
        ({"PrimaryAnatomicStructureSequence": coded("422653006", "866006002")}, "arch", None),
        ({"AnatomicRegionSequence": coded("91609006")}, "arch", Arch.LOWER),
        ({"ImageLaterality": "R"}, "laterality", "R"),
        ({"ImageLaterality": None, "Laterality": "L"}, "laterality", "L"),
        ({"PatientOrientation": ["A", "F"]}, "orientation", ("A", "F")),
        ({"PatientOrientation": ""}, "orientation", None),
        ({"PatientBirthDate": "20060302", "StudyDate": "20240301"}, "age_years", 17),
        ({"PatientBirthDate": "2006-03-01", "StudyDate": "20240301"}, "age_years", 18),
        ({"PatientBirthDate": "00000000", "PatientAge": "045Y"}, "age_years", 45),
        ({"PatientAge": "030M"}, "age_years", 2),
        ({"PatientAge": "000Y"}, "age_years", None),
    ],
)
def test_hints_come_from_the_header(attributes, hint, expected, tmp_path):
    assert getattr(read(carelessly(**attributes), tmp_path).radiograph.hints, hint) == expected


def test_every_tooth_of_the_standard_has_its_fdi_number():
    teeth = [*dictionary.cid4018.concepts.values(), *dictionary.cid4019.concepts.values()]
    assert len({fdi_number(tooth.value) for tooth in teeth}) == 52
    for tooth in teeth:
        ours = tooth_code(fdi_number(tooth.value))
        assert ours.value == tooth.value
        assert set(tooth.meaning.lower().split()) <= set(ours.meaning.lower().split())


def test_our_public_codes_are_in_the_standard():
    known = {
        (code.value, scheme)
        for scheme in ("DCM", "SCT", "LN")
        for code in getattr(dictionary, scheme).concepts.values()
    }
    ours = {code[:2] for code in vars(codes).values() if isinstance(code, Code)}
    templates_only = {("260753009", "SCT"), ("106233006", "SCT"), ("363698007", "SCT")}
    assert {code for code in ours if code[1] in {"DCM", "SCT", "LN"}} - known <= templates_only


@pytest.mark.parametrize(
    ("keyword", "sent", "repaired"),
    [
        ("PatientSex", "U", ""),
        ("PatientSex", "Male", "M"),
        ("PatientBirthDate", "00000000", ""),
        ("PatientBirthDate", "1970-01-01", "19700101"),
        ("PatientBirthDate", "01/02/1970", ""),
        ("StudyDate", "20240231", ""),
        ("StudyTime", "10:00:00", "100000"),
        ("StudyTime", "9:05", "0905"),
        ("StudyTime", "25:00", ""),
    ],
)
def test_misspelt_values_are_repaired_or_left_empty(keyword, sent, repaired, tmp_path):
    sr = results_of(read(carelessly(**{keyword: sent}), tmp_path), kinds=["sr"])["sr"]
    assert parsed(sr)[keyword].value == repaired


def test_absent_identity_stays_empty_in_valid_results(tmp_path):
    absent = (*PATIENT, *STUDY[1:])
    source = read(image(Modality=None, **dict.fromkeys(absent)), tmp_path)
    for result in results_of(source).values():
        dataset = parsed(result)
        assert all(dataset[keyword].is_empty for keyword in absent)
        assert complaints(result.content, tmp_path) == []


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 100", "Müller^Jörg"),
        (None, "Müller^Jörg"),
        ("ISO_IR 192", "Nguyễn^Đức"),
        ("ISO 2022 IR 100", "Buñuel^José"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎=やまだ^たろう"),
    ],
)
def test_results_bear_the_same_name(character_set, name, tmp_path):
    source = read(without_uids(0, SpecificCharacterSet=character_set, PatientName=name), tmp_path)
    assert [parsed(result).PatientName for result in results_of(source).values()] == [name] * 5


def test_missing_uids_derive_from_the_content(tmp_path):
    def uids(dataset):
        header = read(dataset, tmp_path).header
        return [header[keyword].value for keyword in UIDS[1:]]

    first, other = uids(without_uids()), uids(without_uids(turns=3))
    assert first == uids(without_uids())
    assert [a == b for a, b in zip(first, other, strict=True)] == [False, True, False]
    assert not set(first) & set(uids(without_uids(PatientID="another")))
    assert uids(without_uids(PatientID=""))[1] != uids(without_uids(3, PatientID=""))[1]


@pytest.mark.parametrize("bad", ["../../etc/x", "1." + "2" * 70])
def test_an_unusable_uid_is_replaced(bad, tmp_path):
    with tolerating_values():
        source = read(carelessly(SOPInstanceUID=bad), tmp_path)
    assert source.header.SOPInstanceUID.is_valid
    assert source.needs_copy


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.RLELossless])
def test_a_repaired_copy_goes_with_the_results_that_refer_to_it(syntax, tmp_path):
    dataset = without_uids()
    pixels = dataset.pixel_array
    if syntax.is_compressed:
        dataset.compress(syntax, generate_instance_uid=False)
    dataset.file_meta.TransferSyntaxUID = syntax
    results = results_of(read(dataset, tmp_path))
    assert next(iter(results)) == "source_copy"
    copy = parsed(results["source_copy"])
    assert np.array_equal(copy.pixel_array, pixels)
    assert complaints(results["source_copy"].content, tmp_path) == []
    for kind in ("sr", "seg", "gsps", "picture"):
        result = parsed(results[kind])
        named = {e.value for e in result.iterall() if e.keyword == "ReferencedSOPInstanceUID"}
        assert named == {copy.SOPInstanceUID}
        assert result.StudyInstanceUID == copy.StudyInstanceUID


def test_an_image_with_its_uids_is_not_copied(tmp_path):
    assert "source_copy" not in results_of(read(image(), tmp_path))


def test_what_we_made_is_ruled_out_when_a_pacs_sends_it_back(tmp_path):
    results = results_of(read(without_uids(0), tmp_path))
    with Orthanc(tmp_path) as pacs:
        for result in results.values():
            pacs.upload(result.content)
        returned = pacs.datasets()
    assert len(returned) == 5
    for dataset in returned:
        assert "made by dicomnode" in rule_out(dataset)
        dataset.SOPInstanceUID, dataset.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
        dataset.Manufacturer = dataset.ManufacturerModelName = "A PACS"
        assert "made by dicomnode" in rule_out(dataset)


def test_a_copy_whose_patient_was_corrected_is_analysed_but_not_copied_again(tmp_path):
    copy = parsed(results_of(read(without_uids(), tmp_path))["source_copy"])
    copy.PatientID = "corrected"
    copy.save_as(tmp_path / "copy.dcm")
    assert not read_source(tmp_path / "copy.dcm", max_pixels=MAX_PIXELS).needs_copy
