"""What cannot be analysed gets a plain reason, and costs little."""

import io
import random
import tracemalloc

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from dicomnode.dicom.gate import rule_out
from dicomnode.dicom.reading import read_picture, read_source
from dicomnode.dicom.wrapping import wrap
from dicomnode.errors import OutOfScopeError, UnreadableError
from tests.dicom.cases import MAX_PIXELS, findings_of, generated, image, read, results_of

SMALL = generated("periapical-lower").pixels[::10, ::10].copy()
DX = {"SOPClassUID": uid.DigitalXRayImageStorageForPresentation, "Modality": "DX"}
ENCODERS = {
    uid.JPEGBaseline8Bit: imagecodecs.jpeg8_encode,
    uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k"),
}
SYNTAXES = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    *ENCODERS,
]
every_syntax = pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)


def encoded(syntax, pixels=SMALL):
    dataset = wrap(pixels, spacing_mm=None, StudyDate="20240101", StudyTime="100000")
    for number, keyword in enumerate(("SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID")):
        setattr(dataset, keyword, f"1.2.{number}")
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    if syntax == uid.RLELossless:
        dataset.compress(syntax, generate_instance_uid=False)
    elif syntax in ENCODERS:
        dataset.PixelData = encapsulate([ENCODERS[syntax](pixels)])
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def content_of(dataset):
    file = io.BytesIO()
    dataset.save_as(file)
    return file.getvalue()


def read_bytes(content, folder, max_pixels=MAX_PIXELS):
    (folder / "input").write_bytes(content)
    return read_source(folder / "input", max_pixels=max_pixels)


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"SOPClassUID": uid.CTImageStorage, "Modality": "CT"}, "modality CT"),
        ({"SOPClassUID": uid.CTImageStorage, "Modality": None}, "CT Image Storage"),
        (DX | {"Modality": "PX"}, "modality PX"),
        (DX | {"BodyPartExamined": "CHEST"}, "body part CHEST"),
        (DX | {"spacing_mm": 0.15}, "field of 135 mm"),
        (DX | {"spacing_mm": 0.45}, "field of 405 mm"),
        ({"SOPClassUID": uid.EncapsulatedPDFStorage, "Modality": "OT"}, "Encapsulated PDF"),
        ({"SOPClassUID": "1.2.3.4.5"}, "private SOP class"),
        ({"NumberOfFrames": 2}, "multi-frame"),
    ],
)
def test_the_header_rules_out_what_is_no_intraoral_radiograph(attributes, reason, tmp_path):
    with pytest.raises(OutOfScopeError, match=reason):
        read(image(**attributes), tmp_path)


@pytest.mark.parametrize(
    "attributes",
    [
        DX | {"BodyPartExamined": "JAW"},
        DX | {"BodyPartExamined": "HEAD"},
        DX | {"spacing_mm": 1.0},
        DX | {"spacing_mm": 0.2646},
        {"Modality": None},
        {"NumberOfFrames": 1},
    ],
)
def test_the_gate_lets_through_what_may_be_intraoral(attributes):
    assert rule_out(image(**attributes)) is None


@pytest.mark.parametrize("content", [b"", b"a letter\n" * 100, bytes(1000)])
def test_other_files_are_not_dicom(content, tmp_path):
    with pytest.raises(UnreadableError, match="not a DICOM file"):
        read_bytes(content, tmp_path)


def test_an_image_without_pixels_fails(tmp_path):
    dataset = image()
    del dataset.PixelData
    with pytest.raises(UnreadableError, match="no pixel data"):
        read(dataset, tmp_path)


@every_syntax
def test_a_file_cut_off_anywhere_fails_as_truncated(syntax, tmp_path):
    content = content_of(encoded(syntax))
    for length in range(133, len(content) - 10, 37):
        with pytest.raises(UnreadableError, match="truncated"):
            read_bytes(content[:length], tmp_path)


@pytest.mark.parametrize("syntax", [uid.RLELossless, *ENCODERS], ids=lambda s: s.keyword)
def test_half_a_frame_in_a_whole_file_is_not_filled_in(syntax, tmp_path):
    dataset = encoded(syntax)
    frame = next(generate_frames(dataset.PixelData, number_of_frames=1))
    dataset.PixelData = encapsulate([frame[: len(frame) // 2]])
    with pytest.raises(UnreadableError, match=r"truncated|cannot be decoded"):
        read(dataset, tmp_path)


@every_syntax
def test_an_image_over_the_pixel_limit_fails(syntax, tmp_path):
    with pytest.raises(UnreadableError, match="90 × 64 pixels, over the limit of 5,000"):
        read_bytes(content_of(encoded(syntax)), tmp_path, max_pixels=5000)


@pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)
def test_a_stream_larger_than_its_header_says_is_not_decoded(syntax, tmp_path):
    dataset = encoded(syntax, np.zeros((1000, 1000), np.uint8))
    dataset.Rows = dataset.Columns = 64
    with pytest.raises(UnreadableError, match="1000 × 1000 × 1 samples, but the header says"):
        read(dataset, tmp_path)


def test_a_deflate_bomb_is_not_inflated(tmp_path):
    dataset = encoded(uid.DeflatedExplicitVRLittleEndian)
    dataset.PixelData = bytes(100 << 20)
    content = content_of(dataset)
    tracemalloc.start()
    try:
        with pytest.raises(UnreadableError, match="inflates to over the limit"):
            read_bytes(content, tmp_path, max_pixels=10_000)
        assert tracemalloc.get_traced_memory()[1] < 60 << 20
    finally:
        tracemalloc.stop()


@every_syntax
def test_a_damaged_file_gives_results_or_a_reason(syntax, tmp_path):
    content, rng = content_of(encoded(syntax)), random.Random(syntax)
    findings = findings_of(read(image(), tmp_path))
    outcomes = set()
    for _ in range(60):
        damaged = bytearray(content)
        for _ in range(rng.choice((1, 4))):
            damaged[rng.randrange(132, rng.choice((1400, len(content))))] = rng.randrange(256)
        try:
            source = read_bytes(damaged, tmp_path)
        except (UnreadableError, OutOfScopeError):
            outcomes.add("reason")
        else:
            assert "sr" in results_of(source, findings, kinds=("sr", "seg", "source_copy"))
    assert "reason" in outcomes


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_bad_picture_fails_with_its_cause(suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(SMALL).save(path)
    with pytest.raises(UnreadableError, match="over the limit"):
        read_picture(path, max_pixels=100)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(UnreadableError, match="truncated"):
        read_picture(path, max_pixels=MAX_PIXELS)
    path.write_text("a letter")
    with pytest.raises(UnreadableError, match="not a PNG or JPEG"):
        read_picture(path, max_pixels=MAX_PIXELS)
