from io import BytesIO

import numpy as np
from PIL import Image

from dicomnode.batch.outputs import png


def test_a_picture_reads_back_however_its_array_is_laid_out():
    colour = np.random.default_rng(0).integers(0, 256, (40, 30, 3), np.uint8)
    for pixels in (colour, colour[:, ::-1], colour[..., 0], colour[..., 0].T):
        assert np.array_equal(Image.open(BytesIO(png(pixels, drawn=True))), pixels)
