"""A worker's first image is a generated one: it builds kernels, tables and fonts for the rest."""

from contextlib import suppress

from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.demo.generator import Scene, generate
from dicomnode.dicom.reading import Source
from dicomnode.dicom.results import ResultKind, encode_results
from dicomnode.dicom.tones import display_pixels
from dicomnode.dicom.wrapping import wrap
from dicomnode.errors import OutOfScopeError
from dicomnode.methods.method import Method


def rehearse(method: Method) -> None:
    picture = generate(Scene.PERIAPICAL_LOWER)
    header = wrap(picture.pixels, spacing_mm=picture.spacing_mm)
    source = Source(header, picture.radiograph, "", display_pixels(picture.pixels, header)[1])
    with suppress(OutOfScopeError):  # a site's own model may know it for a drawing
        findings = Analyser(method, AnalysisSettings()).analyse(source.radiograph)
        encode_results(source, findings, key="", kinds=tuple(ResultKind))
