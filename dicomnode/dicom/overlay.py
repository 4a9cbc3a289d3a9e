"""What is drawn on a radiograph, and where: the same for the picture and the presentation state."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import ImageFont

from dicomnode.analysis.findings import Finding, Findings, Site
from dicomnode.analysis.terms import Band, Box, Kind, Point, Polygon
from dicomnode.dicom import colours, wording
from dicomnode.dicom.colours import Colour
from dicomnode.dicom.placement import Board

LINE_HEIGHT = 1.15
_PADDING = 0.22
"""Both in font sizes."""


@dataclass(frozen=True)
class Stroke:
    points: Polygon
    colour: Colour
    faint: bool = False
    """It guides the eye, and is no measurement."""


@dataclass(frozen=True)
class Label:
    lines: tuple[str, ...]
    box: Box
    colour: Colour
    font_size: int
    urgent: bool = False
    """Drawn in reverse, so that the highest band stands out without its colour."""


@dataclass(frozen=True)
class Overlay:
    strokes: tuple[Stroke, ...]
    labels: tuple[Label, ...]
    line_width: int


def lay_out(findings: Findings, rows: int, columns: int) -> Overlay:
    size = max(10, round(math.sqrt(rows * columns) / 52))
    measured = [
        (finding, site)
        for finding in findings.objects
        for site in finding.sites
        if site.reference and site.bone and not site.not_measurable
    ]
    strokes = [stroke for _, site in measured for stroke in _site_strokes(site, 0.3 * size)]
    board = Board(columns, rows, [stroke.points for stroke in strokes if not stroke.faint])
    labels = _captions(findings, [site for _, site in measured], board, max(9, round(0.8 * size)))
    for finding, site in sorted(measured, key=lambda pair: -_rank(pair[1].band)):
        lines = _site_lines(site)
        if not lines:
            continue
        extent = label_extent(lines, size)
        middle = _mean([point for point in (site.reference, site.bone) if point])
        box = board.place(extent, _beside(finding, site, middle, extent, 0.45 * size))
        if box is None:
            continue
        colour = colours.BANDS[site.band]
        labels.append(Label(lines, box, colour, size, site.band is Band.HIGH))
        nearest = (min(max(middle[0], box[0]), box[2]), min(max(middle[1], box[1]), box[3]))
        strokes.insert(0, Stroke((middle, nearest), colour, faint=True))
    for finding in findings.objects:
        # A class without an angle has no line to stand beside.
        classed = [site for site in finding.sites if site.defect_class and not site.crest]
        lines = (finding.label, *(f"{site.side}: {site.defect_class} defect" for site in classed))
        if box := board.place(label_extent(lines, size), _on_crown(finding)):
            labels.append(Label(lines, box, colours.NEUTRAL, size))
    return Overlay(tuple(strokes), tuple(labels), max(1, round(size / 10)))


@lru_cache(maxsize=16)
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@lru_cache(maxsize=2048)
def label_extent(lines: tuple[str, ...], size: int) -> tuple[int, int]:
    width = max(font(size).getlength(line) for line in lines) + 2 * _PADDING * size
    return math.ceil(width), math.ceil((len(lines) * LINE_HEIGHT + _PADDING) * size)


def _rank(band: Band | None) -> int:
    return list(Band).index(band) if band else 0


def _site_lines(site: Site) -> tuple[str, ...]:
    lines = []
    if site.level_mm is not None:
        lines.append(wording.millimetres(site.level_mm))
    if site.loss_percent is not None:
        lines.append(wording.percent(site.loss_percent))
    if site.defect_angle is not None:
        lines.append(f"{site.defect_angle:.0f}°")
    return tuple(lines)


def _site_strokes(site: Site, tick: float) -> Iterator[Stroke]:
    assert site.reference and site.bone
    colour = colours.BANDS[site.band]
    if site.apex:
        x, y = site.apex
        ring = np.linspace(0, 2 * math.pi, 13)
        points = zip(x + 0.6 * tick * np.cos(ring), y + 0.6 * tick * np.sin(ring), strict=True)
        # Never in the band's colour, in which it would pass for an apical finding.
        yield Stroke(tuple(points), colours.NEUTRAL, faint=True)
    if site.crest and site.defect_angle is not None:
        yield Stroke((site.bone, site.crest), colour)
    yield Stroke((site.reference, site.bone), colour)
    across_x, across_y = _across(site)
    for x, y in (site.reference, site.bone):
        ends = (
            (x - tick * across_x, y - tick * across_y),
            (x + tick * across_x, y + tick * across_y),
        )
        yield Stroke(ends, colour)


def _across(site: Site) -> Point:
    """A unit vector at right angles to the site's line."""
    assert site.reference
    for end in (site.bone, site.apex):
        if end and (length := math.dist(site.reference, end)) > 1:
            return (site.reference[1] - end[1]) / length, (end[0] - site.reference[0]) / length
    return 1.0, 0.0


def _beside(finding: Finding, site: Site, middle: Point, extent: Point, gap: float) -> Point:
    """On the site's own tooth, which shows whose label it is and leaves the bone crest in view."""
    (x, y), (across_x, across_y) = middle, _across(site)
    centre_x, centre_y = _centre(finding)
    reach = gap + (abs(across_x) * extent[0] + abs(across_y) * extent[1]) / 2
    reach = math.copysign(reach, (centre_x - x) * across_x + (centre_y - y) * across_y)
    if finding.kind is Kind.IMPLANT:  # Too narrow for two labels, and its neighbours stand off.
        reach = -reach
    return x + reach * across_x, y + reach * across_y


def _on_crown(finding: Finding) -> Point:
    if finding.crown:
        return _mean(finding.crown)
    lines = [(site.reference, site.bone) for site in finding.sites if site.reference and site.bone]
    if len(lines) < 2:
        return _centre(finding)
    (x, y), (bone_x, bone_y) = (_mean(ends) for ends in zip(*lines, strict=True))
    step = 0.35 * math.dist(lines[0][0], lines[1][0]) / max(1, math.hypot(x - bone_x, y - bone_y))
    return x + step * (x - bone_x), y + step * (y - bone_y)


def _centre(finding: Finding) -> Point:
    left, top, right, bottom = finding.box
    return (left + right) / 2, (top + bottom) / 2


def _mean(points: Polygon | list[Point]) -> Point:
    return sum(x for x, _ in points) / len(points), sum(y for _, y in points) / len(points)


def _captions(findings: Findings, measured: list[Site], board: Board, size: int) -> list[Label]:
    """The notice, the key to the colours, and what was not measured: silence is not health."""
    unmeasured = sum(len(finding.sites) for finding in findings.objects) - len(measured)
    top = [(findings.algorithm.notice, colours.BANDS[None])]
    if any(site.band for site in measured):
        top += [(str(band), colours.BANDS[band]) for band in Band]
    bottom = [wording.NOT_ASSESSED]
    if not measured:
        bottom.append("Nothing measurable.")
    elif unmeasured:
        bottom.append(f"{wording.count(unmeasured, 'site')} not measurable.")
    if measured:
        bottom.append(wording.short_scale(findings.spacing))
    labels = []
    for y, row in ((0, top), (board.height, [(words, colours.NEUTRAL) for words in bottom])):
        for words, colour in row:
            lines = _wrapped(words, size, board.width)
            if box := board.place_in_row(label_extent(lines, size), from_top=y == 0):
                labels.append(Label(lines, box, colour, size, colour == colours.BANDS[Band.HIGH]))
    return labels


def _wrapped(words: str, size: int, width: int) -> tuple[str, ...]:
    lines: list[str] = []
    for word in words.split():
        if lines and label_extent((f"{lines[-1]} {word}",), size)[0] <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return tuple(lines) or ("",)
