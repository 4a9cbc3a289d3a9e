"""What the darkroom makes. Only its process imports this, and it answers in plain values."""

from base64 import b64encode
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image

from dicomnode.analysis.findings import Findings
from dicomnode.batch.inputs import Input
from dicomnode.batch.outputs import png
from dicomnode.batch.running import SPACING_RANGE_MM
from dicomnode.demo.images import wrapped
from dicomnode.dicom.drawing import draw_findings
from dicomnode.dicom.overlay import LINE_HEIGHT, font, lay_out
from dicomnode.dicom.reading import read_source
from dicomnode.errors import UnreadableError


def view(path: Path, max_pixels: int, findings: Findings | None, side: int) -> dict[str, Any]:
    """The radiograph, at most `side` pixels long, and an overlay in its own grid."""
    pixels = read_source(path, max_pixels=max_pixels).radiograph.pixels
    rows, columns = pixels.shape
    image, file = Image.fromarray(pixels), BytesIO()
    image.thumbnail((side, side))
    image.save(file, "PNG", compress_level=1)
    overlay = lay_out(findings, rows, columns) if findings else None
    lines = (
        [(label.font_size, line) for label in overlay.labels for line in label.lines]
        if overlay
        else []
    )
    return {
        "rows": rows,
        "columns": columns,
        "png": b64encode(file.getvalue()).decode(),
        "overlay": overlay and asdict(overlay),
        "widths": {(size, line): font(size).getlength(line) for size, line in lines},
        "line_height": LINE_HEIGHT,
    }


def drawn(path: Path, max_pixels: int, findings: Findings) -> bytes:
    radiograph = read_source(path, max_pixels=max_pixels).radiograph
    return png(draw_findings(radiograph, findings), drawn=True)


def as_dicom(path: Path, max_pixels: int, spacing_mm: float | None) -> bytes | None:
    least, most = SPACING_RANGE_MM
    if spacing_mm is not None and not least <= spacing_mm <= most:
        raise UnreadableError(f"a pixel is {least} to {most} mm wide, not {spacing_mm:g}")
    return wrapped(Input(path), max_pixels, spacing_mm)
