"""A pydicom decoder plug-in for lossless and 12-bit JPEG, on imagecodecs' libjpeg-turbo.

Of pydicom's own plug-ins for these, one is under the GPL, and GDCM is five times as slow and
cannot decode 12-bit lossy JPEG.
"""

from functools import cache

from pydicom import uid
from pydicom.pixels.decoders.base import Decoder, DecodeRunner

DECODER_DEPENDENCIES = dict.fromkeys(
    (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1), ("imagecodecs",)
)


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


@cache
def turbo_decoder(syntax: uid.UID) -> Decoder:
    decoder = Decoder(syntax)
    decoder.add_plugin("turbo", (__name__, decode_frame.__name__))
    return decoder


def decode_frame(frame: bytes, runner: DecodeRunner) -> bytes:
    from imagecodecs import jpeg8_decode  # Most images never need it.

    # The same space in and out gives the samples as stored; pydicom converts the colours.
    space = "RGB" if runner.samples_per_pixel == 3 else "GRAYSCALE"
    samples = jpeg8_decode(frame, colorspace=space, outcolorspace=space)
    runner.set_option("planar_configuration", 0)
    return bytes(samples.astype(f"<u{runner.bits_allocated // 8}", copy=False).data)
