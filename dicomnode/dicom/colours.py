"""The colours of results. Bands differ in lightness as well, for those who confuse hues."""

from functools import cache

import cv2
import numpy as np

from dicomnode.analysis.terms import Band

Colour = tuple[int, int, int]
"""Red, green, blue."""

BANDS: dict[Band | None, Colour] = {
    Band.NORMAL: (86, 180, 255),
    Band.LOW: (250, 240, 20),
    Band.MEDIUM: (255, 140, 0),
    Band.HIGH: (230, 30, 50),
    None: (255, 255, 255),
}
NEUTRAL: Colour = (215, 215, 215)

# No mask has a colour that means loss.
TEETH: tuple[Colour, ...] = ((86, 180, 233), (0, 158, 115), (130, 130, 255))
CROWN: Colour = (200, 235, 255)
IMPLANT: Colour = (204, 121, 167)
BONE: Colour = (190, 170, 140)


@cache
def cielab(colour: Colour) -> tuple[int, int, int]:
    """As PS3.3 C.10.7.1.1 scales it."""
    lightness, a, b = cv2.cvtColor(np.array([[colour]], np.float32) / 255, cv2.COLOR_RGB2Lab)[0, 0]
    return round(lightness * 655.35), round((a + 128) * 257), round((b + 128) * 257)
