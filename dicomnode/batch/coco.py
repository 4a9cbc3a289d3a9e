"""Findings as COCO keypoint labels, to be corrected and then trained on."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from dicomnode.analysis.findings import Finding, Findings
from dicomnode.analysis.terms import Kind, Polygon, Side, Surface
from dicomnode.batch.inputs import Input
from dicomnode.batch.outputs import (
    PICTURE_SUFFIX,
    OutputError,
    distinct,
    make_folder,
    suffixed,
    write_file,
)
from dicomnode.batch.reports import Report
from dicomnode.training.coco import KEYPOINTS, TOOTH_TYPES

_CATEGORIES = {"tooth": 1, "implant": 2, "implant_crown": 3, "bone": 4}
_LETTERS = {tooth_type: letter for letter, tooth_type in TOOTH_TYPES.items()}


class CocoExport:
    """A label file and, in a folder beside it, each picture as the model saw it."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._folder = file.parent / f"{file.stem}-images"
        for path in (file, self._folder):
            if os.path.lexists(path):
                raise OutputError(
                    f"{path} exists and may hold corrections; remove it or choose another name"
                )
        make_folder(file.parent)
        # Kept as text, which is a tenth of the size.
        self._images: list[str] = []
        self._annotations: list[str] = []

    def pictures(self, inputs: Sequence[Input]) -> list[Path]:
        stems = distinct([self._folder / found.stem for found in inputs], lambda _: True)
        return [suffixed(stem, PICTURE_SUFFIX) for stem in stems]

    def add(self, report: Report, picture: Path) -> None:
        findings = report.findings
        if not findings:
            return
        image = {
            "id": len(self._images) + 1,
            "file_name": f"{self._folder.name}/{picture.name}",
            "width": report.width,
            "height": report.height,
            "source": f"dicomnode {findings.algorithm.method}",
            "view": findings.view,
            "mesial": _mesial_side(findings),
        }
        if findings.spacing and findings.spacing.x_mm == findings.spacing.y_mm:
            image["nominal_mm_per_pixel"] = findings.spacing.x_mm
        self._images.append(json.dumps(image))
        for annotation in _annotations(findings, first_id=len(self._annotations) + 1):
            ids = {"id": len(self._annotations) + 1, "image_id": image["id"]}
            self._annotations.append(json.dumps(ids | annotation))

    def write(self) -> None:
        info = {"description": "Model-labelled by dicomnode; correct before training."}
        categories = [
            {"id": number, "name": name} | ({"keypoints": KEYPOINTS} if name in tuple(Kind) else {})
            for name, number in _CATEGORIES.items()
        ]
        images, annotations = ",\n".join(self._images), ",\n".join(self._annotations)
        text = (
            f'{{"info": {json.dumps(info)},\n"categories": {json.dumps(categories)},\n'
            f'"images": [\n{images}],\n"annotations": [\n{annotations}]}}\n'
        )
        write_file(self._file, text.encode())


def _annotations(findings: Findings, first_id: int) -> Iterator[dict[str, Any]]:
    for finding in findings.objects:
        left, top, right, bottom = finding.box
        outline = finding.outline or ((left, top), (right, top), (right, bottom), (left, bottom))
        yield _shape(finding.kind, outline, _attributes(finding)) | _keypoints(finding)
    for number, finding in enumerate(findings.objects, first_id):
        if finding.kind is Kind.IMPLANT and finding.crown:
            yield _shape("implant_crown", finding.crown, {"implant": number})
    for bone in findings.bone:
        yield _shape("bone", bone, {})


def _shape(category: str, polygon: Polygon, attributes: dict[str, Any]) -> dict[str, Any]:
    points = np.array(polygon)
    return {
        "category_id": _CATEGORIES[category],
        "segmentation": [points.ravel().tolist()],
        "bbox": [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).round(1).tolist()],
        "area": round(cv2.contourArea(points.astype(np.float32))),
        "iscrowd": 0,
        "attributes": attributes,
    }


def _attributes(finding: Finding) -> dict[str, Any]:
    if finding.kind is Kind.IMPLANT:
        return {"arch": finding.arch}
    return {
        "arch": finding.arch,
        "type": _LETTERS[finding.tooth_type] if finding.tooth_type else None,
        "state": "natural" if finding.assessable else "not_assessable",
    }


def _keypoints(finding: Finding) -> dict[str, Any]:
    named = {
        f"{site.side}_{name}": getattr(site, name)
        for site in finding.sites
        for name in ("reference", "bone", "apex", "crest")
    }
    points = [named.get(name) for name in KEYPOINTS]
    return {
        "keypoints": [value for point in points for value in ((*point, 2) if point else (0, 0, 0))],
        "num_keypoints": sum(point is not None for point in points),
    }


def _mesial_side(findings: Findings) -> Side | str | None:
    sites = (site for finding in findings.objects for site in finding.sites)
    sides = {site.side for site in sites if site.surface is Surface.MESIAL}
    return "mid" if len(sides) > 1 else next(iter(sides), None)
