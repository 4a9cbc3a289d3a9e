"""The main job on real radiographs: storescu, the served node, Orthanc."""

import math

import numpy as np

from dicomnode.config import load_config
from dicomnode.dicom.wrapping import wrap
from dicomnode.jobs.store import open_store
from dicomnode.training.coco import read_grey, read_labels
from dicomnode.training.evaluation.matching import labelled_reading
from tests import radiographs
from tests.dicom.cases import complaints
from tests.node.harness import SEG, SR, Served, ended_jobs, part10, write_config
from tests.peers import LOOPBACK, Orthanc, storescu

EVERY = 9


def saved(dataset, path):
    dataset.save_as(path, enforce_file_format=True)
    return path


def distances_to_drawn_lines(image, report):
    """For each labelled site, how far the nearest line's ends are, as a share of the picture."""
    lines = [np.reshape(e.value, (-1, 2)) for e in report.iterall() if e.keyword == "GraphicData"]
    readings = (labelled_reading(s, side) for s in image.structures for side in (0, 1))
    for truth in filter(None, readings):
        ends = (max(map(math.dist, line, (truth.reference, truth.bone))) for line in lines)
        yield min(ends, default=math.inf) / max(image.width, image.height)


@radiographs.needed
def test_orthanc_gets_valid_results_with_lines_where_the_labels_are(tmp_path):
    images = read_labels(radiographs.FOLDER / "val.json")[::EVERY]
    sources = [wrap(image.read(), spacing_mm=image.mm_per_pixel) for image in images]
    panoramic = wrap(
        read_grey(min(radiographs.FOLDER.glob("not-intraoral/val/*"))), spacing_mm=None
    )
    files = [saved(each, tmp_path / f"{n}.dcm") for n, each in enumerate([panoramic, *sources])]
    with Orthanc(tmp_path) as pacs:
        address = {"host": LOOPBACK, "port": pacs.dicom_port, "ae_title": pacs.ae_title}
        config = write_config(tmp_path, {"name": "pacs"} | address)
        with Served(config, Served.SHIPPED) as node, open_store(load_config(config)) as store:
            storescu(node.port, "DICOMNODE", *files, options=["-R"])
            jobs = ended_jobs(store)
        stored = {(d.StudyInstanceUID, d.SOPClassUID): d for d in pacs.datasets()}

    assert [job["state"] for job in jobs] == ["skipped"] + ["done"] * len(images)
    assert stored.keys() == {(s.StudyInstanceUID, kind) for s in sources for kind in (SR, SEG)}
    distances = []
    for image, source in zip(images, sources, strict=True):
        report, masks = (stored[source.StudyInstanceUID, kind] for kind in (SR, SEG))
        distances += distances_to_drawn_lines(image, report)
        assert complaints(part10(report), tmp_path) + complaints(part10(masks), tmp_path) == []
    assert np.mean(np.array(distances) < 0.04) > 0.8  # 0.04 of a sensor is about 1.5 mm
