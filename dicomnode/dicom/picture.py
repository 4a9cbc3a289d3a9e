"""The drawn findings as a Secondary Capture, which every viewer shows."""

from pydicom import uid

from dicomnode.analysis.findings import Findings
from dicomnode.analysis.radiograph import Radiograph
from dicomnode.dicom import codes, wording
from dicomnode.dicom.drawing import draw_findings
from dicomnode.dicom.instance import (
    Instance,
    aspect_ratio,
    laterality,
    pixel_module,
    reference,
    was_lossy,
)
from dicomnode.dicom.kinds import Result


def encode_picture(instance: Instance, radiograph: Radiograph, findings: Findings) -> Result:
    ratio = aspect_ratio(radiograph)
    rows, columns = radiograph.pixels.shape
    source = reference(instance.header, PurposeOfReferenceCodeSequence=codes.SOURCE_IMAGE)
    return instance.write(
        uid.SecondaryCaptureImageStorage,
        {
            "ConversionType": "WSD",
            "ImageType": ("DERIVED", "SECONDARY"),
            "ImageComments": f"{instance.notice}. {wording.FOR_REVIEW} {wording.NOT_ASSESSED}",
            "SourceImageSequence": [source],
            "Laterality": laterality(radiograph),
            "PatientOrientation": radiograph.hints.orientation or "",
            "LossyImageCompression": "01" if was_lossy(instance.header) else None,
            "PixelAspectRatio": ratio if ratio != (1, 1) else None,
            **pixel_module(rows, columns, "RGB", 8),
            "PixelData": draw_findings(radiograph, findings).tobytes(),
        },
    )
