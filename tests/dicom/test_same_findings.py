"""Where a way of saving changes the pixels, the shipped model still finds the same."""

import numpy as np
import pytest
from pydicom import uid

from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.methods.loading import load_method
from tests.dicom.cases import image, measured, read
from tests.dicom.test_inputs import FOR_PROCESSING, NO_WINDOW, converted, deep


@pytest.fixture(scope="module")
def levels():
    analyser = Analyser(load_method(device="cpu"), AnalysisSettings())
    return lambda source: [site.level_mm for site in measured(analyser.analyse(source.radiograph))]


def linear(dataset, folder):
    intensity = deep(12, 255 * np.exp(-3.0 * dataset.pixel_array / 255))
    dataset.set_pixel_data(4095 - intensity, "MONOCHROME2", 12)
    dataset.update(FOR_PROCESSING | NO_WINDOW | {"PixelIntensityRelationshipSign": -1})
    return read(dataset, folder)


WAYS = {
    "jpeg": lambda dataset, folder: converted(dataset, uid.JPEGBaseline8Bit, folder),
    "jpeg 2000": lambda dataset, folder: converted(dataset, uid.JPEG2000, folder),
    "linear": linear,
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("scene", ["periapical-lower", "bitewing", "implant"])
def test_the_same_sites_have_the_same_levels(levels, scene, way, tmp_path):
    clean, changed = levels(read(image(scene), tmp_path)), levels(WAYS[way](image(scene), tmp_path))
    assert len(changed) == len(clean) > 4
    assert np.abs(np.subtract(changed, clean)).mean() < 0.15
