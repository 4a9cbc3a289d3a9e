"""From shapes to a picture: add up what each tissue absorbs, then expose a noisy sensor.

Absorption is counted so that the neck of a molar is about 1.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from dicomnode.analysis.terms import Arch, Kind, ToothType
from dicomnode.demo.curves import Curve, spline
from dicomnode.demo.jaws import FAR_MM, Jaw
from dicomnode.demo.teeth import Tooth

Plane = NDArray[np.float32]
Pose = Callable[[Curve], Curve]
"""From a jaw's millimetres to the picture's pixels."""

SPACING_MM = 0.04
_SUBPIXEL_BITS = 4
_CREST_FADE_MM = 0.25
"""Bone fades in over this distance; its true margin is halfway."""


@dataclass(frozen=True)
class _Window:
    """A part of the picture to draw in; small ones keep the generator quick."""

    pose: Pose
    left: int
    top: int
    shape: tuple[int, int]

    @property
    def area(self) -> tuple[slice, slice]:
        rows, columns = self.shape
        return slice(self.top, self.top + rows), slice(self.left, self.left + columns)

    def fill(self, curves: Iterable[Curve], blur_mm: float = 0.0) -> Plane:
        mask = np.zeros(self.shape, np.uint8)
        for curve in curves:
            # OpenCV counts from the centre of a pixel, and points here from its corner.
            corners = (self.pose(curve) - (self.left + 0.5, self.top + 0.5)) * 2**_SUBPIXEL_BITS
            cv2.fillPoly(mask, [corners.round().astype(np.int32)], (255,), shift=_SUBPIXEL_BITS)
        return _blur(mask.astype(np.float32) / 255, blur_mm)


def absorption(jaw: Jaw, pose: Pose, shape: tuple[int, int], rng: np.random.Generator) -> Plane:
    whole = _Window(pose, 0, 0, shape)
    hard, socket, lining = (np.zeros(shape, np.float32) for _ in range(3))
    for tooth in jaw.teeth:
        window = _around(tooth, whole)
        body = window.fill([tooth.outline])
        depth = _depth(body)
        if tooth.kind is Kind.IMPLANT:
            hard[window.area] += _implant(tooth, depth, window)
        else:
            hard[window.area] += _tooth(tooth, depth, window)
            lining[window.area] += _ligament_and_lamina_dura(body)
        socket[window.area] += _rounded(depth, 1.2)
    below = [(FAR_MM, FAR_MM), (-FAR_MM, FAR_MM)]
    inside = _depth(whole.fill([np.vstack([jaw.margin - (0, _CREST_FADE_MM / 2), below])]))
    ragged = np.clip(
        inside / _CREST_FADE_MM * (1 + 0.45 * _noise(shape, 0.5, 0.5, rng)).clip(0.25), 0, 1
    )
    bulk = 0.45 * _blur(ragged, 0.05) + 0.55 * np.minimum(inside / 6, 1)
    bulk *= rng.uniform(0.5, 0.66) * (1 + 0.13 * _noise(shape, 3.5, 3.5, rng))
    bulk *= 1 - 0.62 * _blur(np.minimum(socket, 1), 0.1)
    bone = bulk * (1 + _trabeculae(shape, rng) + lining * (1 + 0.3 * _noise(shape, 1, 1, rng)))
    plate = 0.035 * whole.fill([np.vstack([jaw.walls, below])], 0.25)
    gum = 0.075 * whole.fill([np.vstack([jaw.walls - (0, 2.2), below])], 0.5)
    total: Plane = hard + bone + plate + gum + _landmarks(jaw, whole, rng)
    return total


def bite_tab(pose: Pose, shape: tuple[int, int], rng: np.random.Generator) -> Plane:
    """The holder's plastic between the arches."""
    start, end = rng.uniform(4, 12), rng.uniform(26, 45)
    tab = np.array([(start, -1.5), (end, -1.5), (end, -0.2), (start, -0.2)])
    return 0.11 * _Window(pose, 0, 0, shape).fill([tab], 0.08)


def expose(absorbed: Plane, rng: np.random.Generator) -> NDArray[np.uint8]:
    shape = absorbed.shape[0], absorbed.shape[1]
    cheek = rng.uniform(0.04, 0.1) + 0.015 * _noise(shape, 8, 8, rng)
    grey = 1 - np.exp(-rng.uniform(0.85, 1.15) * _blur(absorbed + cheek, 0.045))
    grain = _blur(rng.standard_normal(shape, np.float32), 0.028)
    grey += grain * rng.uniform(0.025, 0.045) * (0.25 + np.sqrt(np.abs(grey * (1 - grey))) * 1.5)
    grey += rng.uniform(0.3, 0.7) * (grey - _blur(grey, 0.35))  # sensors sharpen what they show
    pixels: NDArray[np.uint8] = np.clip(grey * 250, 0, 255).astype(np.uint8)
    return pixels


def _tooth(tooth: Tooth, depth: Plane, window: _Window) -> Plane:
    molar = tooth.tooth_type is ToothType.MOLAR
    along = _distance_from_neck(tooth, window)
    # Cusps and root tips are thin across the beam.
    girth = np.interp(along, (-7.5, -4, -1, 1, 5, 14), (0.5, 0.95, 1, 0.93, 0.78, 0.42))
    thickness = _blur(_rounded(depth, 2.4), 0.05) * girth.astype(np.float32)
    crown, dentine = window.fill([tooth.crown]), window.fill(tooth.dentine, 0.06)
    enamel = 0.42 * (1 - dentine) * _rounded(depth, 0.25) * np.clip(girth, 0, 1).astype(np.float32)
    enamel += 0.2 * dentine * np.clip(-along / 4, 0, 1)
    absorbed: Plane = (0.92 if molar else 0.8) * thickness + enamel * crown
    absorbed *= 1 - 0.3 * window.fill(tooth.pulp, 0.15)
    absorbed += 0.17 * window.fill(tooth.shadows, 0.1)
    absorbed += 1.0 * window.fill(tooth.fillings, 0.05) + 3.5 * window.fill(tooth.metal)
    return absorbed


def _implant(implant: Tooth, depth: Plane, window: _Window) -> Plane:
    absorbed: Plane = 2.3 * _rounded(depth, 0.8) * (1 - 0.3 * window.fill(implant.pulp, 0.08))
    absorbed += 2.6 * window.fill(implant.fillings)
    absorbed += 0.8 * _rounded(_depth(window.fill(implant.shadows)), 1.5)
    absorbed += 3.5 * window.fill(implant.metal)
    return absorbed


def _ligament_and_lamina_dura(body: Plane) -> Plane:
    """A dark line around the root and a bright one around that, as shares of the bone there."""
    away = _depth(1 - body)
    return _blur(
        np.interp(away, (0, 0.04, 0.18, 0.3, 0.45, 0.7), (0, -0.22, -0.3, 0.26, 0.22, 0)), 0
    )


def _trabeculae(shape: tuple[int, int], rng: np.random.Generator) -> Plane:
    """Bright struts around dark marrow spaces: the zero crossings of smooth noise."""
    struts = np.zeros(shape, np.float32)
    for x_mm, y_mm, weight in ((1.3, 0.85, 0.24), (0.7, 0.55, 0.22), (0.35, 0.35, 0.15)):
        struts += weight * (np.exp(-5 * _noise(shape, x_mm, y_mm, rng) ** 2) - 0.35)
    return _blur(struts * (1 + 0.3 * _noise(shape, 2.5, 2.5, rng)), 0.04)


def _landmarks(jaw: Jaw, whole: _Window, rng: np.random.Generator) -> Plane:
    """The maxillary sinus with its floor, or the oblique ridge and the mandibular canal."""
    x = np.array([5, 11, 17, 24, 31, 38, 46]) + rng.uniform(-2, 2)
    if jaw.arch is Arch.UPPER:
        floor = np.array([34, 25, 21.5, 20.5, 20, 21, 27]) + rng.normal(0, 0.6, 7)
        line = spline(np.column_stack([x, floor]))
        wall = whole.fill([np.vstack([line, (line - (0, 0.4))[::-1]])], 0.1)
        return 0.2 * wall - 0.17 * whole.fill([np.vstack([line, (25, FAR_MM)])], 0.4)
    ridge = spline(np.column_stack([x, np.array([34, 27, 22, 17, 13, 9, 3]) + rng.uniform(0, 2)]))
    canal = spline(np.column_stack([x, np.array([25, 26, 26, 25.5, 24.5, 23, 20])]))
    thick = whole.fill([np.vstack([ridge, (FAR_MM, FAR_MM)])], 1.0)
    return 0.16 * thick - 0.1 * whole.fill([np.vstack([canal, (canal - (0, 2.4))[::-1]])], 0.3)


def _around(tooth: Tooth, whole: _Window) -> _Window:
    points = whole.pose(np.vstack([tooth.outline, tooth.crown, *tooth.shadows]))
    size, margin = whole.shape[::-1], 1 / SPACING_MM
    left, top = np.clip(points.min(axis=0) - margin, 0, np.subtract(size, 1)).astype(int)
    right, bottom = np.clip(points.max(axis=0) + margin, (left + 1, top + 1), size).astype(int)
    return _Window(whole.pose, left, top, (bottom - top, right - left))


def _distance_from_neck(tooth: Tooth, window: _Window) -> Plane:
    """In millimetres, negative in the crown."""
    neck, apex = (window.pose(np.mean([f[i] for f in tooth.flanks], axis=0)) for i in (0, -1))
    dx, dy = (apex - neck) / np.linalg.norm(apex - neck) * SPACING_MM
    y, x = np.ogrid[window.area]
    along: Plane = ((x - neck[0]) * dx + (y - neck[1]) * dy).astype(np.float32)
    return along


def _depth(mask: Plane) -> Plane:
    """Millimetres from the mask's edge, inside it."""
    pixels = cv2.distanceTransform((mask > 0.5).astype(np.uint8), cv2.DIST_L2, 5)
    return np.asarray(np.minimum(pixels, FAR_MM / SPACING_MM) * SPACING_MM, np.float32)


def _rounded(depth: Plane, radius_mm: float) -> Plane:
    """The thickness, from 0 to 1, of a body whose edges are rounded with this radius."""
    share = np.minimum(depth / radius_mm, 1)
    return np.asarray(np.sqrt(share * (2 - np.sqrt(share))), np.float32)


def _noise(shape: tuple[int, int], x_mm: float, y_mm: float, rng: np.random.Generator) -> Plane:
    """Smooth, with a spread of about 1 and features of about this size."""
    rows, columns = shape
    coarse = (int(rows * SPACING_MM / y_mm * 2) + 3, int(columns * SPACING_MM / x_mm * 2) + 3)
    values = cv2.GaussianBlur(rng.standard_normal(coarse, np.float32), (0, 0), 0.8) * 2.8
    return np.asarray(cv2.resize(values, (columns, rows), interpolation=cv2.INTER_CUBIC))


def _blur(plane: NDArray[np.floating], sigma_mm: float) -> Plane:
    single, sigma = np.asarray(plane, np.float32), sigma_mm / SPACING_MM
    if sigma > 4:  # wide blurs are as good at a quarter of the size, and far quicker
        small = cv2.resize(single, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / 4), plane.shape[::-1]))
    return np.asarray(cv2.GaussianBlur(single, (0, 0), sigma)) if sigma else single
