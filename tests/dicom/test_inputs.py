"""One picture, saved as senders really save it, reads as that picture."""

import subprocess

import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from dicomnode.analysis.radiograph import Spacing
from dicomnode.dicom.reading import read_picture, read_source
from dicomnode.dicom.syntaxes import DECODABLE
from dicomnode.dicom.wrapping import wrap
from tests.dicom.cases import MAX_PIXELS, generated, image, key_of, read
from tests.peers import program

PICTURE = generated("periapical-lower").pixels[::2, ::2].copy()
NO_WINDOW = {"WindowCenter": None, "WindowWidth": None}
FOR_PROCESSING = {
    "SOPClassUID": uid.DigitalIntraOralXRayImageStorageForProcessing,
    "PresentationIntentType": "FOR PROCESSING",
    "PixelIntensityRelationship": "LIN",
    "BitsStored": 12,
}


def deep(bits, picture=PICTURE):
    return np.rint(picture / 255 * (2**bits - 1)).astype(np.uint16)


def saved(pixels, **attributes):
    return wrap(pixels, spacing_mm=0.08, **attributes)


def signed(pixels, **attributes):
    return saved(pixels.astype(np.int16).view(np.uint16), PixelRepresentation=1, **attributes)


def coloured(photometric, planar=0):
    dataset = saved(PICTURE, SOPClassUID=uid.SecondaryCaptureImageStorage, **NO_WINDOW)
    samples = convert_color_space(np.dstack([PICTURE] * 3), "RGB", photometric)
    dataset.set_pixel_data(samples, photometric, 8)
    if planar:
        dataset.PlanarConfiguration, dataset.PixelData = 1, samples.transpose(2, 0, 1).tobytes()
    return dataset


def with_palette():
    dataset = saved(255 - PICTURE, PhotometricInterpretation="PALETTE COLOR", **NO_WINDOW)
    for colour in ("Red", "Green", "Blue"):
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        table = (257 * np.arange(255, -1, -1)).astype("<u2").tobytes()
        dataset.add_new(f"{colour}PaletteColorLookupTableData", "OW", table)
    return dataset


def with_voi_table():
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [4096, 0, 12])
    table.add_new("LUTData", "OW", deep(12, 255 * np.linspace(0, 1, 4096) ** 2).tobytes())
    stored = deep(12, 255 * np.sqrt(PICTURE / 255))
    return saved(stored, BitsStored=12, VOILUTSequence=[table], **NO_WINDOW)


def difference(pixels, expected=PICTURE):
    return np.abs(pixels.astype(int) - expected)


WAYS = {
    "clean": lambda: saved(PICTURE),
    "dx": lambda: saved(
        PICTURE, SOPClassUID=uid.DigitalXRayImageStorageForPresentation, Modality="DX"
    ),
    "cr": lambda: saved(PICTURE, SOPClassUID=uid.ComputedRadiographyImageStorage, Modality="CR"),
    "capture": lambda: saved(PICTURE, SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="OT"),
    "rgb": lambda: coloured("RGB"),
    "rgb by plane": lambda: coloured("RGB", planar=1),
    "ybr": lambda: coloured("YBR_FULL"),
    "palette": with_palette,
    "monochrome1": lambda: saved(
        255 - PICTURE, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape=None
    ),
    "monochrome1 inverse": lambda: saved(
        255 - deep(8),
        PhotometricInterpretation="MONOCHROME1",
        PresentationLUTShape="INVERSE",
        BitsStored=8,
    ),
    **{
        f"{bits} bits": lambda bits=bits: saved(deep(bits), BitsStored=bits)
        for bits in (8, 10, 12, 14, 16)
    },
    "12 bits called 16": lambda: saved(deep(12), **NO_WINDOW),
    "unused bits set": lambda: saved(deep(12) | 0xA000, BitsStored=12),
    "rescaled": lambda: saved(
        deep(12), RescaleSlope=2, RescaleIntercept=-1000, WindowCenter=3095, WindowWidth=8191
    ),
    "negative slope": lambda: saved(
        4095 - deep(12), RescaleSlope=-1, RescaleIntercept=4095, **NO_WINDOW
    ),
    "signed": lambda: signed(deep(12) - 2048.0, BitsStored=12, **NO_WINDOW),
    "signed with window": lambda: signed(deep(16) - 32768.0, WindowCenter=0),
    "window on an offset": lambda: saved(deep(10) + 3000, WindowCenter=3512, WindowWidth=1024),
    "window too narrow": lambda: saved(deep(12), WindowCenter=128, WindowWidth=256),
    "window elsewhere": lambda: saved(deep(12), WindowCenter=30000, WindowWidth=100),
    "window of no width": lambda: saved(deep(12), WindowCenter=0, WindowWidth=0),
    "voi table": with_voi_table,
    "processed but called linear": lambda: saved(
        deep(12), **FOR_PROCESSING, WindowCenter=100, WindowWidth=50
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_of_saving_reads_as_the_same_pixels(way, tmp_path):
    assert difference(read(WAYS[way](), tmp_path).radiograph.pixels).max() <= 1


def test_a_window_far_too_wide_loses_no_detail(tmp_path):
    pixels = read(saved(deep(12)), tmp_path).radiograph.pixels
    assert difference(pixels, cv2.normalize(PICTURE, None, 0, 255, cv2.NORM_MINMAX)).max() <= 1


def test_the_noise_of_a_blank_image_is_not_inflated(tmp_path):
    noise = np.random.default_rng(0).integers(2000, 2004, PICTURE.shape, np.uint16)
    assert np.ptp(read(saved(noise, BitsStored=12), tmp_path).radiograph.pixels) <= 4


@pytest.mark.parametrize("sign", [-1, 1])
def test_linear_intensities_come_out_like_an_ordinary_picture(sign, tmp_path):
    intensity = deep(12, 255 * np.exp(-3.0 * PICTURE / 255))
    stored = intensity if sign > 0 else 4095 - intensity
    dataset = saved(stored, **FOR_PROCESSING, PixelIntensityRelationshipSign=sign, **NO_WINDOW)
    pixels = read(dataset, tmp_path).radiograph.pixels

    def likeness(other):
        return np.corrcoef(other.ravel(), PICTURE.ravel())[0, 1]

    assert likeness(pixels) > 0.99 > abs(likeness(intensity))


def converted(dataset, syntax, folder):
    """By DCMTK where it can, so that the encoder is not our decoder's twin."""
    plain, path = folder / "plain.dcm", folder / "converted.rvg"
    dataset.save_as(plain)
    if syntax in DCMTK:
        name, *options = DCMTK[syntax].split()
        subprocess.run([program(name), *options, plain, path], check=True, capture_output=True)
    else:
        dataset = dcmread(plain)
        if syntax == uid.JPEG2000:
            dataset.compress(syntax, j2k_cr=[4], generate_instance_uid=False)
        elif syntax == uid.JPEG2000Lossless:
            dataset.compress(syntax, generate_instance_uid=False)
        else:
            frame = imagecodecs.htj2k_encode(dataset.pixel_array, reversible=True)
            dataset.PixelData = encapsulate([frame])
            dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(path)
    assert dcmread(path).file_meta.TransferSyntaxUID == syntax
    return read_source(path, max_pixels=MAX_PIXELS)


DCMTK = {
    uid.ExplicitVRLittleEndian: "dcmconv +te",
    uid.ImplicitVRLittleEndian: "dcmconv +ti",
    uid.ExplicitVRBigEndian: "dcmconv +tb",
    uid.DeflatedExplicitVRLittleEndian: "dcmconv +td",
    uid.RLELossless: "dcmcrle",
    uid.JPEGLosslessSV1: "dcmcjpeg +e1 +fs 16",
    uid.JPEGLossless: "dcmcjpeg +el",
    uid.JPEGBaseline8Bit: "dcmcjpeg +eb",
    uid.JPEGExtended12Bit: "dcmcjpeg +ee",
    uid.JPEGLSLossless: "dcmcjpls +el",
    uid.JPEGLSNearLossless: "dcmcjpls +en",
}
LOSSY = {uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000}


@pytest.mark.parametrize("way", ["clean", "12 bits", "signed", "rgb"])
@pytest.mark.parametrize(
    "syntax", [s for s in DECODABLE if s not in LOSSY], ids=lambda s: s.keyword
)
def test_a_resend_in_any_lossless_syntax_has_the_same_key(syntax, way, tmp_path):
    dataset = WAYS[way]()
    assert key_of(converted(dataset, syntax, tmp_path)) == key_of(read(dataset, tmp_path))


@pytest.mark.parametrize("way", ["clean", "12 bits", "rgb", "monochrome1"])
@pytest.mark.parametrize("syntax", sorted(LOSSY), ids=lambda s: s.keyword)
def test_a_lossy_syntax_gives_nearly_the_same_pixels(syntax, way, tmp_path):
    assert difference(converted(WAYS[way](), syntax, tmp_path).radiograph.pixels).mean() < 2.5


def test_a_carestream_sensor_file_is_read(tmp_path):
    large = cv2.resize(PICTURE, (1562, 1168))
    dataset = wrap(
        deep(12, large), spacing_mm=0.019, **FOR_PROCESSING, WindowCenter=1, WindowWidth=2
    )
    radiograph = converted(dataset, uid.JPEGLosslessSV1, tmp_path).radiograph
    assert difference(radiograph.pixels, large).max() <= 1
    assert radiograph.spacing == Spacing(0.019, 0.019, "ImagerPixelSpacing")


def test_a_bare_data_set_without_file_meta_is_read(tmp_path):
    Dataset(saved(PICTURE)).save_as(tmp_path / "bare", implicit_vr=True)
    pixels = read_source(tmp_path / "bare", max_pixels=MAX_PIXELS).radiograph.pixels
    assert np.array_equal(pixels, PICTURE)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, Spacing(0.04, 0.04, "ImagerPixelSpacing")),
        ({"PixelSpacing": [0.04, 0.04]}, Spacing(0.04, 0.04, "PixelSpacing")),
        ({"PixelSpacing": [0.037, 0.037]}, Spacing(0.037, 0.037, "PixelSpacing", True)),
        (
            {"PixelSpacing": [0.04, 0.04], "PixelSpacingCalibrationType": "FIDUCIAL"},
            Spacing(0.04, 0.04, "PixelSpacing", True),
        ),
        ({"PixelSpacing": [0.03, 0.05], "spacing_mm": None}, Spacing(0.05, 0.03, "PixelSpacing")),
        ({"PixelSpacing": [0, 0]}, Spacing(0.04, 0.04, "ImagerPixelSpacing")),
        ({"PixelSpacing": [1, 1]}, Spacing(0.04, 0.04, "ImagerPixelSpacing")),
        ({"spacing_mm": None}, None),
        ({"ImagerPixelSpacing": [0, 0]}, None),
        ({"ImagerPixelSpacing": [-0.04, -0.04]}, None),
        ({"spacing_mm": 1.0}, None),
        ({"spacing_mm": 0.2646}, None),
        ({"spacing_mm": 0.004}, None),
    ],
)
def test_spacing_is_taken_only_where_it_is_plausible(attributes, expected, tmp_path):
    assert read(image(**attributes), tmp_path).radiograph.spacing == expected


@pytest.mark.parametrize(
    "picture",
    [
        lambda: Image.fromarray(PICTURE),
        lambda: Image.fromarray(deep(16)),
        lambda: Image.fromarray(deep(12)),
        lambda: Image.fromarray(PICTURE).convert("RGBA"),
        lambda: Image.fromarray(PICTURE).convert("LA"),
        lambda: Image.fromarray(PICTURE).convert("P"),
    ],
    ids=["grey", "16 bits", "12 bits in 16", "rgba", "grey with alpha", "palette"],
)
def test_a_png_reads_as_its_pixels(picture, tmp_path):
    picture().save(tmp_path / "a.png", dpi=(600, 600), compress_level=1)
    radiograph = read_picture(tmp_path / "a.png", max_pixels=MAX_PIXELS)
    assert np.array_equal(radiograph.pixels, PICTURE)
    assert radiograph.spacing is None


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_jpeg_keeps_its_stored_grid_whatever_exif_says(mode, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PICTURE).convert(mode).save(tmp_path / "a.jpg", quality=95, exif=exif)
    assert difference(read_picture(tmp_path / "a.jpg", max_pixels=MAX_PIXELS).pixels).mean() < 2
