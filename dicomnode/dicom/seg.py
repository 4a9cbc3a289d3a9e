"""The masks of one image as a Segmentation, in the form that OHIF draws."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.tag import Tag
from rle.rle import encode_row  # type: ignore[import-not-found]

from dicomnode.analysis.findings import Findings
from dicomnode.analysis.radiograph import Radiograph
from dicomnode.analysis.terms import Kind, Polygon
from dicomnode.dicom import codes, colours
from dicomnode.dicom.codes import Code
from dicomnode.dicom.elements import Item, item
from dicomnode.dicom.instance import Instance, pixel_module, reference, was_lossy
from dicomnode.dicom.kinds import Result
from dicomnode.dicom.raster import SHIFT, fixed_point
from dicomnode.dicom.repair import usable_uid
from dicomnode.dicom.sr import structure_code
from dicomnode.dicom.uids import derive_uid

_RLE_HEADER = struct.pack("<16L", 1, 64, *[0] * 14)
"""One segment, which starts after this header (PS3.5 G.5)."""


@dataclass(frozen=True)
class _Segment:
    label: str
    category: Code
    what: Code
    colour: colours.Colour
    polygons: tuple[Polygon, ...]


def encode_seg(instance: Instance, radiograph: Radiograph, findings: Findings) -> Result | None:
    """None where there is no mask: a Segmentation must hold a segment, and the SR says why."""
    segments = [segment for segment in _segments(findings) if segment.polygons]
    if not segments:
        return None
    header = instance.header
    rows, columns = radiograph.pixels.shape
    binary = rows * columns % 8 == 0  # OHIF smears BINARY frames that do not end on a byte.
    derivation = item(
        DerivationCodeSequence=codes.SEGMENTATION,
        SourceImageSequence=[
            reference(
                header,
                PurposeOfReferenceCodeSequence=codes.SOURCE_IMAGE,
                SpatialLocationsPreserved="YES",
            )
        ],
    )
    dimensions = derive_uid(instance.key, "dimensions")
    attributes = {
        "ImageType": ("DERIVED", "PRIMARY"),
        "ContentLabel": "TEETH_AND_BONE",
        "ContentDescription": "",
        "ContentCreatorName": "",
        "PatientOrientation": radiograph.hints.orientation or "",
        "LossyImageCompression": "01" if was_lossy(header) else "00",
        "SegmentsOverlap": "YES" if len(segments) > 1 else "NO",
        "SegmentSequence": [
            _description(number, segment, findings) for number, segment in enumerate(segments, 1)
        ],
        "DimensionOrganizationSequence": [item(DimensionOrganizationUID=dimensions)],
        "DimensionIndexSequence": [
            item(
                DimensionOrganizationUID=dimensions,
                DimensionIndexPointer=Tag("ReferencedSegmentNumber"),
                FunctionalGroupPointer=Tag("SegmentIdentificationSequence"),
            )
        ],
        "FrameOfReferenceUID": usable_uid(header, "FrameOfReferenceUID")
        or derive_uid("frame of reference", header.SOPInstanceUID),
        "PositionReferenceIndicator": "",
        "SharedFunctionalGroupsSequence": [_nominal_geometry(radiograph)],
        "PerFrameFunctionalGroupsSequence": [
            item(
                DerivationImageSequence=[derivation],
                FrameContentSequence=[item(DimensionIndexValues=number)],
                SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
            )
            for number in range(1, len(segments) + 1)
        ],
        "SourceImageSequence": [reference(header)],
        "ReferencedSeriesSequence": [
            item(
                SeriesInstanceUID=header.SeriesInstanceUID,
                ReferencedInstanceSequence=[reference(header)],
            )
        ],
        **_pixels(segments, rows, columns, binary),
    }
    # Deflating would be smaller still, but dciodvfy and many a PACS cannot read it.
    syntax = uid.ExplicitVRLittleEndian if binary else uid.RLELossless
    return instance.write(uid.SegmentationStorage, attributes, syntax)


def _segments(findings: Findings) -> Iterator[_Segment]:
    def drawable(*polygons: Polygon | None) -> tuple[Polygon, ...]:
        return tuple(polygon for polygon in polygons if polygon and len(polygon) >= 3)

    def crowns(kind: Kind) -> tuple[Polygon, ...]:
        return drawable(*(finding.crown for finding in findings.objects if finding.kind is kind))

    anatomy, device = codes.ANATOMICAL_STRUCTURE, codes.PHYSICAL_OBJECT
    yield _Segment("bone", anatomy, codes.BONE, colours.BONE, drawable(*findings.bone))
    for number, finding in enumerate(findings.objects):
        category, colour = anatomy, colours.TEETH[number % len(colours.TEETH)]
        if finding.kind is Kind.IMPLANT:
            category, colour = device, colours.IMPLANT
        outline = drawable(finding.outline)
        yield _Segment(finding.name, category, structure_code(finding), colour, outline)
    # Crowns share a segment, as each one costs a frame of the image's size.
    yield _Segment("tooth crowns", anatomy, codes.CROWN, colours.CROWN, crowns(Kind.TOOTH))
    yield _Segment(
        "implant crowns", device, codes.IMPLANT_CROWN, colours.CROWN, crowns(Kind.IMPLANT)
    )


def _description(number: int, segment: _Segment, findings: Findings) -> Item:
    method = findings.algorithm.method[:64]
    return item(
        SegmentNumber=number,
        SegmentLabel=segment.label[:64],
        SegmentAlgorithmType="AUTOMATIC",
        SegmentAlgorithmName=method,
        SegmentationAlgorithmIdentificationSequence=[
            item(
                AlgorithmFamilyCodeSequence=codes.ARTIFICIAL_INTELLIGENCE,
                AlgorithmName=method,
                AlgorithmVersion=findings.algorithm.weights_digest[:64],
            )
        ],
        SegmentedPropertyCategoryCodeSequence=segment.category,
        SegmentedPropertyTypeCodeSequence=segment.what,
        RecommendedDisplayCIELabValue=colours.cielab(segment.colour),
    )


def _nominal_geometry(radiograph: Radiograph) -> Item:
    """A projection has no place in the patient, but OHIF goes blank on a SEG without one."""
    spacing = radiograph.spacing
    sides = (f"{spacing.y_mm:.8g}", f"{spacing.x_mm:.8g}") if spacing else ("1", "1")
    return item(
        PixelMeasuresSequence=[item(PixelSpacing=sides, SliceThickness="1")],
        PlaneOrientationSequence=[item(ImageOrientationPatient=("1", "0", "0", "0", "1", "0"))],
        PlanePositionSequence=[item(ImagePositionPatient=("0", "0", "0"))],
    )


def _pixels(segments: list[_Segment], rows: int, columns: int, binary: bool) -> dict[str, Any]:
    masks = (_mask(segment, rows, columns) for segment in segments)
    if binary:
        data = b"".join(np.packbits(mask, bitorder="little").data for mask in masks)
    else:
        data = encapsulate([_run_lengths(mask) for mask in masks])
    return {
        "SegmentationType": "BINARY" if binary else "FRACTIONAL",
        "SegmentationFractionalType": None if binary else "OCCUPANCY",
        "MaximumFractionalValue": None if binary else 255,
        "NumberOfFrames": len(segments),
        **pixel_module(rows, columns, "MONOCHROME2", 1 if binary else 8),
        "PixelData": data,
    }


def _mask(segment: _Segment, rows: int, columns: int) -> NDArray[np.uint8]:
    mask = np.zeros((rows, columns), np.uint8)
    for polygon in segment.polygons:
        cv2.fillPoly(mask, [fixed_point(polygon)], (255,), shift=SHIFT)
    return mask


def _run_lengths(mask: NDArray[np.uint8]) -> bytes:
    """An RLE frame. The codec is slow, so the empty margins around the mask are encoded once."""
    rows, columns = mask.shape
    left, top, width, height = cv2.boundingRect(mask)
    empty_row, before, after = (_zeros(n) for n in (columns, left, columns - left - width))
    inside = mask[top : top + height, left : left + width]
    body = b"".join(before + bytes(encode_row(row.tobytes())) + after for row in inside)
    return b"".join([_RLE_HEADER, empty_row * top, body, empty_row * (rows - top - height)])


def _zeros(count: int) -> bytes:
    return bytes(encode_row(bytes(count))) if count else b""
