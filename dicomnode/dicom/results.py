"""Findings to the DICOM objects that go back to the PACS."""

import hashlib
from collections.abc import Collection, Iterable

import numpy as np

from dicomnode import __version__
from dicomnode.analysis.findings import Algorithm, Findings
from dicomnode.dicom.gsps import encode_gsps
from dicomnode.dicom.instance import Instance
from dicomnode.dicom.kinds import Predecessor, Result, ResultKind
from dicomnode.dicom.picture import encode_picture
from dicomnode.dicom.reading import Source, tolerating_values
from dicomnode.dicom.repair import identity
from dicomnode.dicom.seg import encode_seg
from dicomnode.dicom.source_copy import encode_source_copy
from dicomnode.dicom.sr import encode_sr
from dicomnode.dicom.uids import digest

__all__ = ["Predecessor", "Result", "ResultKind", "analysis_key", "encode_results"]


def analysis_key(source: Source, algorithm: Algorithm, settings_digest: str) -> str:
    """A digest of all that shapes a result; the results' UIDs derive from it."""
    header, radiograph = source.header, source.radiograph
    with tolerating_values():
        return digest(
            header.SOPClassUID,
            header.SOPInstanceUID,
            header.SeriesInstanceUID,
            *identity(header),
            source.pixel_digest,
            hashlib.sha256(np.ascontiguousarray(radiograph.pixels).data).hexdigest(),
            radiograph.spacing,
            radiograph.hints,
            algorithm,
            settings_digest,
            __version__,
        )


def encode_results(
    source: Source,
    findings: Findings,
    *,
    key: str,
    kinds: Collection[ResultKind],
    predecessors: Iterable[Predecessor] = (),
) -> tuple[Result, ...]:
    """Those of `kinds` that apply, the copy that the others refer to first.

    There is no SEG without a mask, and no copy of an image that came with its UIDs.
    """
    earlier = tuple(predecessors)

    def instance(kind: ResultKind) -> Instance:
        return Instance(kind, key, source.header, findings.algorithm, earlier)

    radiograph = source.radiograph
    results = []
    with tolerating_values():
        if ResultKind.SOURCE_COPY in kinds:
            results.append(encode_source_copy(source))
        if ResultKind.SR in kinds:
            results.append(encode_sr(instance(ResultKind.SR), findings))
        if ResultKind.SEG in kinds:
            results.append(encode_seg(instance(ResultKind.SEG), radiograph, findings))
        if ResultKind.GSPS in kinds:
            results.append(encode_gsps(instance(ResultKind.GSPS), source, findings))
        if ResultKind.PICTURE in kinds:
            results.append(encode_picture(instance(ResultKind.PICTURE), radiograph, findings))
    return tuple(result for result in results if result)
