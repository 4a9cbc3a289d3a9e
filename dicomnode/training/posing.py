"""Random placements of an example on the canvas: turned, mirrored, scaled and cropped."""

from dataclasses import replace

import cv2
import numpy as np

from dicomnode.methods.fused.canvas import HEIGHT, WIDTH, Floats, mapped, unit
from dicomnode.methods.fused.outlines import area
from dicomnode.training.examples import Example, Posed


def place(example: Example, rng: np.random.Generator) -> Example:
    """The result's pixels are the part of the canvas that the picture fills."""
    extent = np.array(example.pixels.shape[::-1], float)
    # Mostly landscape, as the canvas is when the node runs; else teeth lie the other way.
    transposed = (extent[1] > extent[0]) != (rng.random() < 0.12)
    pose = np.diag(rng.choice([-1.0, 1.0], 2))[:, [1, 0] if transposed else [0, 1]]
    posed_extent = np.abs(pose @ extent)
    fitting = min(WIDTH / extent.max(), HEIGHT / extent.min())
    plain = rng.random() < 0.25
    zoom = np.exp(rng.normal(0, 0.03) if plain else rng.uniform(-0.25, 0.33))
    scale = fitting * zoom * np.exp(rng.normal(0, 0.02 if plain else 0.06, 2))
    angle = rng.normal(0, 0.02 if plain else 0.16)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn @ [[1, rng.normal(0, 0.01 if plain else 0.05)], [0, 1]] @ np.diag(scale) @ pose

    covered = posed_extent * scale
    border = rng.uniform(0.97, 1.0, 2) if plain else rng.uniform(0.82, 1.08, 2)
    size = np.clip(covered * border, 8, (WIDTH, HEIGHT)).astype(int)
    centre = size / 2 + rng.uniform(-0.5, 0.5, 2) * np.abs(covered - size)
    affine = np.c_[linear, centre - linear @ extent / 2]
    # OpenCV counts from the centre of the first pixel, the labels from its corner.
    between_centres = np.c_[linear, mapped(np.full(2, 0.5), affine) - 0.5]
    surround = float(rng.choice([0, 0, 255, int(rng.integers(256))]))
    pixels = cv2.warpAffine(example.pixels, between_centres, size.tolist(), borderValue=(surround,))

    moved = example.moved(np.asarray(pixels), lambda points: mapped(points, affine))
    turned = (replace(posed, axis=unit(linear @ posed.axis)) for posed in moved.structures)
    ordered = (posed.mirrored() if np.linalg.det(linear) < 0 else posed for posed in turned)
    return replace(
        moved,
        mm_per_pixel=example.mm_per_pixel / float(scale.mean()),
        structures=tuple(filter(None, (_cropped(posed, size) for posed in ordered))),
    )


def _cropped(posed: Posed, size: Floats) -> Posed | None:
    """What is left inside the picture; a mere sliver goes unlabelled, as in the real labels."""
    label = posed.label
    outline = np.clip(label.outline, 0, size)
    inside = np.abs(outline - label.outline).max(axis=1) < 6
    if inside.sum() < 3 or area(outline) < min(900, 0.6 * area(label.outline)):
        return None
    # Of the corners pushed onto the border, only those beside a real one shape the outline.
    beyond = np.any((label.outline < 0) | (label.outline > size), axis=1) & ~inside
    at_corner = np.all((outline == 0) | (outline == size), axis=1)
    visible = np.all((label.points > -1) & (label.points < size + 1), axis=-1)
    outline = outline[~beyond | at_corner]
    return replace(
        posed, label=replace(label, outline=outline, visibility=label.visibility * visible)
    )
