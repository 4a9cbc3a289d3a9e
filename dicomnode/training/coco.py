"""Reading and checking labels in COCO keypoint format."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, ValidationError

from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.analysis.terms import Arch, Kind, ToothType, View
from dicomnode.dicom.reading import read_picture
from dicomnode.errors import DicomnodeError, LabelError
from dicomnode.methods.fused.canvas import Floats, Grey

TOOTH_TYPES = dict(zip("ICPMD", ToothType, strict=True))
KEYPOINTS = [
    f"{side}_{point}"
    for side in ("left", "right")
    for point in ("reference", "bone", "apex", "crest")
]
_CATEGORIES = ("tooth", "implant", "implant_crown", "bone")
_OVERHANG = 0.05
"""How far a point may lie outside its picture, as a share of the picture's size."""


def _as_typed(case: Callable[[str], str]) -> BeforeValidator:
    """Words are typed into a labelling tool by hand, in any case, or left blank."""
    return BeforeValidator(
        lambda word: case(word.strip()) or None if isinstance(word, str) else word
    )


type _Word[T] = Annotated[T | None, _as_typed(str.lower)]


class _Category(BaseModel):
    id: int
    name: Annotated[str, _as_typed(str.lower)]
    keypoints: list[str] = []


class _Image(BaseModel):
    id: int
    file_name: str
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    view: _Word[View] = None
    mesial: _Word[Literal["left", "right", "mid"]] = None
    nominal_mm_per_pixel: FiniteFloat | None = Field(None, gt=0)


class _Attributes(BaseModel):
    arch: _Word[Arch] = None
    type: Annotated[Literal["I", "C", "P", "M", "D"] | None, _as_typed(str.upper)] = None
    state: _Word[Literal["natural", "crowned", "not_assessable"]] = None


class _Annotation(BaseModel):
    image_id: int
    category_id: int
    segmentation: list[list[FiniteFloat]] = Field(min_length=1)
    keypoints: list[FiniteFloat] = []
    attributes: _Attributes = _Attributes()


@dataclass(frozen=True, eq=False)
class LabelledStructure:
    kind: Kind
    outline: Floats
    points: Floats
    """Sides (left, right) by landmarks (reference, bone, apex, crest) by x and y."""
    visibility: Floats
    """Sides by landmarks: 0 absent, 1 estimated, 2 clear."""
    arch: Arch | None = None
    tooth_type: ToothType | None = None
    assessable: bool = True


@dataclass(frozen=True, eq=False)
class LabelledImage:
    path: Path
    width: int
    height: int
    view: View | None
    mesial: str | None
    mm_per_pixel: float | None
    structures: tuple[LabelledStructure, ...]
    bone: tuple[Floats, ...]
    implant_crowns: tuple[Floats, ...]

    def read(self) -> Grey:
        pixels = read_grey(self.path)
        if pixels.shape != (self.height, self.width):
            raise LabelError(
                f"{self.path} is {pixels.shape[1]}×{pixels.shape[0]} pixels, "
                f"but its labels say {self.width}×{self.height}"
            )
        return pixels


def read_grey(path: Path) -> Grey:
    """The pixels as analysis would see them."""
    try:
        return read_picture(path, max_pixels=AnalysisSettings().max_pixels).pixels
    except DicomnodeError as error:
        raise LabelError(f"{path}: {error}") from error


def read_labels(path: Path) -> list[LabelledImage]:
    """File names in the labels are relative to the folder that holds them."""
    try:
        coco = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise LabelError(f"{path} cannot be read as JSON: {error}") from error
    for key in ("categories", "images", "annotations"):
        if not isinstance(coco, dict) or not isinstance(coco.get(key), list):
            raise LabelError(f"{path} is no COCO file: it needs a list named {key!r}")

    categories = _by_id(_Category, coco["categories"], f"{path}: category")
    images = _by_id(_Image, coco["images"], f"{path}: image")
    if not images:
        raise LabelError(f"{path} lists no images")
    shapes: dict[tuple[int, str], list[Any]] = defaultdict(list)
    for entry in coco["annotations"]:
        named = entry if isinstance(entry, dict) else {}
        image = images.get(named.get("image_id", -1))
        where = f"{path}: image {image.file_name if image else named.get('image_id')}"
        where += f", annotation {named.get('id')}"
        annotation = _checked(_Annotation, entry, where)
        category = categories.get(annotation.category_id)
        if image is None:
            raise LabelError(f"{where}: no image has this id")
        if category is None or category.name not in _CATEGORIES:
            raise LabelError(f"{where}: its category must be one of {', '.join(_CATEGORIES)}")
        polygons = [_polygon(flat, image, where) for flat in annotation.segmentation]
        if category.name in tuple(Kind):
            structure = _structure(annotation, category, polygons, image, where)
            shapes[image.id, "structure"].append(structure)
        else:
            shapes[image.id, category.name] += polygons

    for image in images.values():
        if not (path.parent / image.file_name).is_file():
            raise LabelError(f"{path}: image {image.file_name} is not in {path.parent}")
    return [
        LabelledImage(
            path.parent / image.file_name,
            image.width,
            image.height,
            image.view,
            image.mesial,
            image.nominal_mm_per_pixel,
            *(tuple(shapes[image.id, name]) for name in ("structure", "bone", "implant_crown")),
        )
        for image in images.values()
    ]


def _checked[Entry: BaseModel](model: type[Entry], entry: object, where: str) -> Entry:
    try:
        return model.model_validate(entry)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise LabelError(f"{where}: {field}: {first['msg']}") from error


def _by_id[Entry: BaseModel](
    model: type[Entry], entries: list[Any], where: str
) -> dict[int, Entry]:
    found: dict[int, Entry] = {}
    for number, entry in enumerate(entries, 1):
        name = entry.get("file_name", number) if isinstance(entry, dict) else number
        checked: Any = _checked(model, entry, f"{where} {name}")
        if found.setdefault(checked.id, checked) is not checked:
            raise LabelError(f"{where} {name}: the id {checked.id} is used twice")
    return found


def _inside(points: Floats, image: _Image, where: str) -> Floats:
    outside = np.abs(points / (image.width, image.height) - 0.5).max(axis=-1) > 0.5 + _OVERHANG
    if outside.any():
        x, y = points[outside][0]
        raise LabelError(
            f"{where}: the point ({x:g}, {y:g}) lies outside the "
            f"{image.width}×{image.height} picture"
        )
    return points


def _polygon(flat: list[float], image: _Image, where: str) -> Floats:
    if len(flat) < 6 or len(flat) % 2:
        raise LabelError(f"{where}: a polygon needs three or more pairs of x and y")
    return _inside(np.reshape(flat, (-1, 2)), image, where)


def _structure(
    annotation: _Annotation, category: _Category, polygons: list[Floats], image: _Image, where: str
) -> LabelledStructure:
    names = category.keypoints or KEYPOINTS
    if sorted(names) != sorted(KEYPOINTS):
        raise LabelError(f"{where}: its category's keypoints must be {', '.join(KEYPOINTS)}")
    if len(annotation.keypoints) != 3 * len(KEYPOINTS):
        raise LabelError(
            f"{where}: keypoints needs 24 numbers (x, y and visibility of 8 points), "
            f"not {len(annotation.keypoints)}"
        )
    triples = np.reshape(annotation.keypoints, (-1, 3))[[names.index(name) for name in KEYPOINTS]]
    points, visibility = triples[:, :2].reshape(2, 4, 2), triples[:, 2].reshape(2, 4)
    if not np.isin(visibility, (0, 1, 2)).all():
        raise LabelError(f"{where}: a keypoint's visibility must be 0, 1 or 2")
    _inside(points[visibility > 0], image, where)
    attributes = annotation.attributes
    return LabelledStructure(
        Kind(category.name),
        max(polygons, key=lambda polygon: cv2.contourArea(polygon.astype(np.float32))),
        points,
        visibility,
        attributes.arch,
        TOOTH_TYPES.get(attributes.type or ""),
        attributes.state != "not_assessable",
    )
