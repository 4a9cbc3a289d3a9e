"""Generated radiographs with their findings, for the tests of DICOM in and out."""

import functools
import io
import subprocess
from dataclasses import dataclass, replace

import numpy as np
from pydicom import dcmread

from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.anatomy import Anatomy
from dicomnode.analysis.findings import Algorithm
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.demo.generator import generate
from dicomnode.dicom.reading import read_source
from dicomnode.dicom.results import ResultKind, analysis_key, encode_results
from dicomnode.dicom.wrapping import wrap
from tests.peers import program

MAX_PIXELS = 4_000_000
ALGORITHM = Algorithm("scripted", "0123456789abcdef" * 4, "AI, unreviewed, research use")

generated = functools.cache(generate)


@dataclass
class _Truth:
    anatomy: Anatomy
    algorithm = ALGORITHM
    device_name = "none"

    def locate(self, radiograph):
        return self.anatomy


def image(scene="periapical-lower", *, shape=None, **attributes):
    """`shape` adds black rows and columns."""
    made = generated(scene)
    pixels = made.pixels
    if shape:
        pixels = np.pad(
            pixels, [(0, to - size) for size, to in zip(pixels.shape, shape, strict=True)]
        )
    return wrap(pixels, **{"spacing_mm": made.spacing_mm} | attributes)


def read(dataset, folder):
    path = folder / "image.dcm"
    dataset.save_as(path)
    return read_source(path, max_pixels=MAX_PIXELS)


def findings_of(source, scene="periapical-lower"):
    return Analyser(_Truth(generated(scene).anatomy), AnalysisSettings()).analyse(source.radiograph)


def with_sites(findings, **changes):
    """The same teeth, with every site changed."""
    objects = [
        replace(finding, sites=tuple(replace(site, **changes) for site in finding.sites))
        for finding in findings.objects
    ]
    return replace(findings, objects=tuple(objects))


def measured(findings):
    return [site for each in findings.objects for site in each.sites if not site.not_measurable]


def key_of(source):
    return analysis_key(source, ALGORITHM, "settings")


def results_of(source, findings=None, **options):
    """By kind."""
    options = {"key": key_of(source), "kinds": tuple(ResultKind)} | options
    results = encode_results(source, findings or findings_of(source), **options)
    return {result.kind: result for result in results}


def parsed(result):
    return dcmread(io.BytesIO(result.content))


def complaints(content, folder):
    """The errors that dciodvfy finds and, in a report or state, those that DCMTK finds."""
    path = folder / "checked.dcm"
    path.write_bytes(content)
    checker = {"SR": ["dsrdump"], "PR": ["dcmpschk"]}.get(dcmread(path).Modality, [])
    if dcmread(path).get("ICCProfile"):
        checker = []  # dcmpschk knows greyscale states only.
    found = []
    for name in ["dciodvfy", *checker]:
        run = subprocess.run(
            [program(name), path], capture_output=True, text=True, errors="replace"
        )
        lines = (run.stderr + run.stdout).splitlines()
        found += [line for line in lines if "Error" in line or line.startswith(("E:", "F:"))]
        found += [f"{name} exits with {run.returncode}"] if run.returncode else []
    return found
