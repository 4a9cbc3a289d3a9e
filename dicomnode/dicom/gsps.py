"""The drawn findings as a presentation state, which a viewer lays over the radiograph itself."""

from functools import cache
from typing import Any

from PIL import ImageCms
from pydicom import uid

from dicomnode.analysis.findings import Findings
from dicomnode.analysis.terms import Band
from dicomnode.dicom import colours
from dicomnode.dicom.elements import Item, item
from dicomnode.dicom.instance import Instance, aspect_ratio, laterality, reference
from dicomnode.dicom.kinds import Result
from dicomnode.dicom.overlay import Label, Stroke, lay_out
from dicomnode.dicom.reading import Source
from dicomnode.dicom.values import text
from dicomnode.dicom.wording import series_description

_LAYERS = {  # A layer has one colour, and that is the only colour most viewers honour.
    colours.NEUTRAL: "NOTES",
    colours.BANDS[None]: "NO_BAND",
    **{colours.BANDS[band]: band.upper() for band in Band},
}


def encode_gsps(instance: Instance, source: Source, findings: Findings) -> Result:
    header, radiograph = instance.header, source.radiograph
    rows, columns = radiograph.pixels.shape
    overlay = lay_out(findings, rows, columns)
    layers, annotations = [], []
    for order, (colour, layer) in enumerate(_LAYERS.items(), 1):
        lines = [_line(each, rows, columns) for each in overlay.strokes if each.colour == colour]
        texts = [_text(label) for label in overlay.labels if label.colour == colour]
        if lines or texts:
            layers.append(
                item(
                    GraphicLayer=layer,
                    GraphicLayerOrder=order,
                    GraphicLayerRecommendedDisplayCIELabValue=colours.cielab(colour),
                )
            )
            annotations.append(
                item(
                    GraphicLayer=layer,
                    GraphicObjectSequence=lines or None,
                    TextObjectSequence=texts or None,
                )
            )
    attributes = {
        "Laterality": laterality(radiograph),
        "ContentLabel": "BONE_LEVELS",
        "ContentDescription": series_description("Bone levels", instance.notice),
        "ContentCreatorName": "",
        "ReferencedSeriesSequence": [
            item(
                SeriesInstanceUID=header.SeriesInstanceUID,
                ReferencedImageSequence=[reference(header)],
            )
        ],
        "DisplayedAreaSelectionSequence": [
            item(
                DisplayedAreaTopLeftHandCorner=(1, 1),
                DisplayedAreaBottomRightHandCorner=(columns, rows),
                PresentationSizeMode="SCALE TO FIT",
                PresentationPixelAspectRatio=aspect_ratio(radiograph),
            )
        ],
        "GraphicLayerSequence": layers or None,
        "GraphicAnnotationSequence": annotations or None,
    }
    if text(header, "PhotometricInterpretation").startswith("MONOCHROME"):
        return instance.write(
            uid.GrayscaleSoftcopyPresentationStateStorage, attributes | _grey(source)
        )
    # A greyscale state may not refer to a colour image (PS3.3 A.33.1.1).
    return instance.write(
        uid.ColorSoftcopyPresentationStateStorage, attributes | {"ICCProfile": _srgb()}
    )


def _grey(source: Source) -> dict[str, Any]:
    """A state replaces the image's own rescale, window and polarity, so it must bring its own."""
    window = source.window
    return {
        "SoftcopyVOILUTSequence": [
            item(WindowCenter=f"{window.centre:.8g}", WindowWidth=f"{window.width:.8g}")
        ],
        "PresentationLUTShape": "INVERSE" if window.inverted else "IDENTITY",
    }


@cache
def _srgb() -> bytes:
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def _line(stroke: Stroke, rows: int, columns: int) -> Item:
    points = [(min(max(x, 0), columns), min(max(y, 0), rows)) for x, y in stroke.points]
    return item(
        GraphicAnnotationUnits="PIXEL",
        GraphicDimensions=2,
        NumberOfGraphicPoints=len(points),
        GraphicData=tuple(float(value) for point in points for value in point),
        GraphicType="POLYLINE",
        GraphicFilled="N",
    )


def _text(label: Label) -> Item:
    return item(
        BoundingBoxAnnotationUnits="PIXEL",
        BoundingBoxTopLeftHandCorner=label.box[:2],
        BoundingBoxBottomRightHandCorner=label.box[2:],
        BoundingBoxTextHorizontalJustification="CENTER",
        UnformattedTextValue="\r\n".join(label.lines),
    )
