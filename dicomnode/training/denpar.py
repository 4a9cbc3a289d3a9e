"""Turning the DenPAR data set into COCO labels.

Written from a third party's description of the archive; it has not met the real one.
DenPAR lists its points and bone lines per picture, so each is given to the tooth it lies on.
"""

import json
import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydantic import BaseModel, FiniteFloat, ValidationError

from dicomnode.errors import LabelError
from dicomnode.methods.fused.canvas import Floats
from dicomnode.methods.fused.frames import across, picture_right
from dicomnode.methods.fused.network import APEX, BONE, REFERENCE
from dicomnode.training.coco import KEYPOINTS, read_grey

SPLITS = ("Training", "Validation", "Testing")
REACH = 0.025
"""How far from a tooth's outline its points may lie, as a share of the picture's long side."""

_Points = list[tuple[FiniteFloat, FiniteFloat]]


class _KeyPoints(BaseModel):
    CEJ_Points: _Points = []
    Apex_Points: _Points = []


class _BoneLevels(BaseModel):
    Bone_Lines: list[_Points] = []


def import_denpar(root: Path, out: Path) -> list[Path]:
    """Write one label file per split; the pictures stay where they are."""
    root = root / "Dataset" if (root / "Dataset").is_dir() else root
    splits = {
        out / f"{name.lower()}.json": root / name for name in SPLITS if (root / name).is_dir()
    }
    if not splits:
        raise LabelError(f"{root} holds none of DenPAR's folders: {', '.join(SPLITS)}")
    for path in filter(Path.exists, splits):
        raise LabelError(f"{path} exists and may hold corrections; choose another folder")
    converted = {path: _split(folder, out) for path, folder in splits.items()}
    out.mkdir(parents=True, exist_ok=True)
    for path, coco in converted.items():
        path.write_text(json.dumps(coco))
    return list(converted)


def _split(folder: Path, out: Path) -> dict[str, Any]:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, path in enumerate(sorted(folder.glob("Images/*.jpg")), 1):
        height, width = read_grey(path).shape
        name = Path(os.path.relpath(path.resolve(), out.resolve())).as_posix()
        images.append(
            {
                "id": number,
                "file_name": name,
                "width": width,
                "height": height,
                "view": "periapical",
            }
        )
        for tooth in _teeth(folder, path.stem, (height, width)):
            ids = {"id": len(annotations) + 1, "image_id": number, "category_id": 1}
            annotations.append(ids | tooth)
    if not images:
        raise LabelError(f"there is no JPEG file in {folder / 'Images'}")
    return {
        "info": {"description": "DenPAR (Zenodo 16645076, CC BY 4.0), labelled by its dentists"},
        "categories": [{"id": 1, "name": "tooth", "keypoints": KEYPOINTS}],
        "images": images,
        "annotations": annotations,
    }


def _read(model: type[BaseModel], path: Path) -> Any:
    if not path.exists():
        return model()
    try:
        return model.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        first = error.errors()[0]
        raise LabelError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except ValueError as error:
        raise LabelError(f"{path} cannot be read as JSON: {error}") from error


def _outline(path: Path, shape: tuple[int, int]) -> Floats:
    mask = read_grey(path)
    if mask.shape != shape:
        raise LabelError(f"{path} does not have the size of its picture")
    inside = (mask > mask.max() / 2).astype(np.uint8)
    contours, _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    corners = [cv2.approxPolyDP(contour, 1, closed=True)[:, 0] for contour in contours]
    if not corners or len(largest := max(corners, key=cv2.contourArea)) < 3:
        raise LabelError(f"{path} shows no tooth")
    return np.asarray(largest + 0.5)


def _teeth(folder: Path, stem: str, shape: tuple[int, int]) -> list[dict[str, Any]]:
    masks = sorted((folder / "Masks (Tooth-wise)" / stem).glob("*.png"))
    if not masks:
        raise LabelError(f"image {stem} has no masks in {folder / 'Masks (Tooth-wise)' / stem}")
    outlines = [_outline(path, shape) for path in masks]
    marked = _read(_KeyPoints, folder / "Key Points Annotations" / f"{stem}.json")
    lines = _read(_BoneLevels, folder / "Bone Level Annotations" / f"{stem}.json").Bone_Lines
    line_ends = [end for line in lines for end in (*line[:1], *line[1:][-1:])]
    shares = [
        _share_out(points, outlines, REACH * max(shape))
        for points in (marked.CEJ_Points, line_ends, marked.Apex_Points)
    ]
    return [
        {"segmentation": [outline.ravel().tolist()], "keypoints": _keypoints(outline, *own)}
        for outline, *own in zip(outlines, *shares, strict=True)
    ]


def _share_out(points: _Points, outlines: list[Floats], reach: float) -> list[Floats]:
    shares: list[_Points] = [[] for _ in outlines]
    for point in points:
        gaps = [abs(cv2.pointPolygonTest(o.astype(np.float32), point, True)) for o in outlines]
        if min(gaps) <= reach:
            shares[int(np.argmin(gaps))].append(point)
    return [np.reshape(share, (-1, 2)) for share in shares]


def _keypoints(outline: Floats, necks: Floats, bones: Floats, apices: Floats) -> list[float]:
    if len(necks) == 2:
        centre, rightward = necks.mean(axis=0), necks[1] - necks[0]
    else:
        centre, rightward = outline.mean(axis=0), across(np.linalg.eigh(np.cov(outline.T))[1][:, 1])
    sideways = bool(abs(rightward[1]) > abs(rightward[0]))
    rightward = rightward * np.sign(rightward @ picture_right(sideways))
    triples = np.zeros((2, 4, 3))
    for side, outward in enumerate((-rightward, rightward)):
        for landmark, points in ((REFERENCE, necks), (BONE, bones), (APEX, apices)):
            beside = (points - centre) @ outward
            # A single root's apex serves both sides, wherever it lies.
            if len(points) and (landmark == APEX or beside.max() > 0):
                triples[side, landmark] = *points[beside.argmax()], 2
    return list(triples.ravel().tolist())
