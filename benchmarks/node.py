"""A served node, from the first C-STORE to the last result stored in Orthanc."""

from collections.abc import Iterator

from benchmarks import peers
from benchmarks.pictures import large
from benchmarks.serving import bench
from benchmarks.table import Row, against, medians, timed, within
from dicomnode.dicom.kinds import ResultKind

SERIES, ROUNDS = 18, 3
_SERIES = f"A series of {SERIES}"


def rows() -> Iterator[Row]:
    with bench() as fused:
        yield within("The first image after a start", fused.seconds_for(1), 0.2)
        (one,) = medians([fused.seconds_for(1)] for _ in range(5))
        yield within("One image on an idle node", one, 0.2)
        if peers.HAVE_PUBLISHED:
            resnet = peers.resnet50()
            with bench("yolo-maskrcnn") as published:
                series, slow, one_pass = medians(
                    [fused.seconds_for(SERIES), published.seconds_for(SERIES), timed(resnet)]
                    for _ in range(ROUNDS)
                )
            yield against(_SERIES, series, "`yolo-maskrcnn`", slow, 10)
            yield against("An image of that series", series / SERIES, "ResNet-50", one_pass, 8)
        else:
            (series,) = medians([fused.seconds_for(SERIES)] for _ in range(ROUNDS))
        yield within(_SERIES, series, 2)
    with bench(results=list(ResultKind)) as fused:
        one, series = medians(
            [fused.seconds_for(1, large), fused.seconds_for(SERIES, large)] for _ in range(ROUNDS)
        )
        yield within("One large bitewing, every kind of result", one, 0.2)
        yield within(f"{SERIES} large bitewings, every kind of result", series, 2)
