"""The radiograph with its findings drawn."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from dicomnode.analysis.findings import Findings
from dicomnode.analysis.radiograph import Radiograph
from dicomnode.dicom.overlay import LINE_HEIGHT, Label, font, label_extent, lay_out
from dicomnode.dicom.raster import SHIFT, fixed_point

_SHADOW = (20, 20, 20)
_SHOWS_THROUGH = 0.25


def draw_findings(radiograph: Radiograph, findings: Findings) -> NDArray[np.uint8]:
    """RGB, in the radiograph's own grid."""
    overlay = lay_out(findings, *radiograph.pixels.shape)
    picture = np.asarray(cv2.cvtColor(radiograph.pixels, cv2.COLOR_GRAY2RGB), np.uint8)
    # A dark edge keeps a light line visible on enamel and metal.
    edges = [fixed_point(stroke.points) for stroke in overlay.strokes if not stroke.faint]
    cv2.polylines(picture, edges, False, _SHADOW, overlay.line_width + 2, cv2.LINE_AA, SHIFT)
    for stroke in overlay.strokes:
        width = max(1, overlay.line_width // 2) if stroke.faint else overlay.line_width
        points = [fixed_point(stroke.points)]
        cv2.polylines(picture, points, False, stroke.colour, width, cv2.LINE_AA, SHIFT)
    for label in overlay.labels:
        _draw_label(picture, label)
    return picture


def _draw_label(picture: NDArray[np.uint8], label: Label) -> None:
    left, top, right, bottom = map(int, label.box)
    area = picture[top:bottom, left:right]
    ground, ink = _SHOWS_THROUGH * area, label.colour
    if label.urgent:
        ground[:], ink = label.colour, (255, 255, 255)
    cover = _lettering(label.lines, label.font_size)
    area[:] = ground + (np.array(ink) - ground) * cover


@lru_cache(maxsize=256)
def _lettering(lines: tuple[str, ...], size: int) -> NDArray[np.float32]:
    width, height = label_extent(lines, size)
    image = Image.new("L", (width, height))
    pen = ImageDraw.Draw(image)
    for number, line in enumerate(lines):
        middle = height / 2 + (number - (len(lines) - 1) / 2) * size * LINE_HEIGHT
        pen.text((width / 2, middle), line, fill=255, font=font(size), anchor="mm")
    return np.asarray(image, np.float32)[..., None] / np.float32(255)
