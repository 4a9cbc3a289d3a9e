"""Lengths, angles and directions in a picture whose pixels need not be square."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from dicomnode.analysis.terms import Box, Point

Vector = tuple[float, float]
"""A step in millimetres, along the picture's x and y."""


@dataclass(frozen=True)
class Scale:
    x_mm: float
    y_mm: float
    known: bool
    """False for an estimate from the anatomy, which serves thresholds and is never reported."""

    def vector(self, start: Point, end: Point) -> Vector:
        return (end[0] - start[0]) * self.x_mm, (end[1] - start[1]) * self.y_mm

    def length(self, start: Point, end: Point) -> float:
        return math.hypot(*self.vector(start, end))

    def angle(self, one: Point, vertex: Point, other: Point) -> float:
        """In degrees, from 0 to 180."""
        a, b = self.vector(vertex, one), self.vector(vertex, other)
        return math.degrees(math.atan2(abs(a[0] * b[1] - a[1] * b[0]), dot(a, b)))


def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1]


def unit(vector: Vector) -> Vector | None:
    length = math.hypot(*vector)
    return (vector[0] / length, vector[1] / length) if length > 1e-9 else None


def mean_point(points: Iterable[Point | None]) -> Point | None:
    present = [point for point in points if point]
    if not present:
        return None
    return sum(x for x, _ in present) / len(present), sum(y for _, y in present) / len(present)


def bounds(points: Iterable[Point]) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def centre(box: Box) -> Point:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
