"""Tooth, crown and bone masks of one tooth's crop, derived from its labels."""

import cv2
import numpy as np

from dicomnode.methods.fused.canvas import Floats, Grey, unit
from dicomnode.methods.fused.frames import across
from dicomnode.methods.fused.network import BONE, REFERENCE
from dicomnode.methods.published.crops import Size, to_crop
from dicomnode.training.examples import Example, Posed


def tissue_masks(example: Example, posed: Posed, window: Floats, size: Size) -> list[Grey]:
    def filled(*polygons: Floats) -> Grey:
        mask = np.zeros(size[::-1], np.uint8)
        for polygon in polygons:
            eighths = np.round((to_crop(polygon, window, size) - 0.5) * 8).astype(np.int32)
            cv2.fillPoly(mask, [eighths], (255,), shift=3)
        return mask

    def apical_to(landmark: int) -> Grey:
        """Beyond the line through the landmark's two points, or level with its only one."""
        points = label.points[label.visibility[:, landmark] > 0, landmark]
        along = unit(points[-1] - points[0]) if len(points) == 2 else across(posed.axis)
        far = np.hypot(*(window[2:] - window[:2]))
        ends = points[0] + np.outer([-far, far], along)
        return filled(np.concatenate([ends, ends[::-1] + 2 * far * posed.axis]))

    label = posed.label
    tooth, bone = filled(label.outline), filled(*example.bone)
    crown = tooth & ~apical_to(REFERENCE) if label.visibility[:, REFERENCE].any() else tooth * 0
    if label.visibility[:, BONE].all():  # the arch's polygon may miss the bottom of a defect
        at_tooth = cv2.dilate(tooth, np.ones((7, 7), np.uint8))
        bone = np.where(at_tooth, apical_to(BONE), bone)
    return [tooth, crown, bone]
