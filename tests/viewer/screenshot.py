"""Save docs/images/ohif.png: the shipped model's results on a generated radiograph.

python -m tests.viewer.screenshot
"""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.methods.loading import load_method
from tests.dicom.cases import image, read
from tests.peers import Orthanc
from tests.viewer.ohif import ohif
from tests.viewer.test_ohif import open_study, share_of_faintest_line

TARGET = Path(__file__).parents[2] / "docs/images/ohif.png"
LEFT_PANEL, RIGHT_PANEL = 284, 36


def main(folder):
    source = read(image(SeriesDescription="Generated radiograph"), folder)
    method = load_method("fused", models_dir=None, device="cpu", threads=None)
    findings = Analyser(method, AnalysisSettings()).analyse(source.radiograph)
    shape = source.radiograph.pixels.shape
    # One after the other, since OHIF labels millimetres "px" while it shows a SEG.
    views = {
        "Bone levels": lambda seen: share_of_faintest_line(seen, findings) > 0.95,
        "Teeth and bone": lambda seen: (np.ptp(seen, axis=2) > 12).mean() > 0.5,
    }
    shots = []
    with Orthanc(folder) as pacs, ohif(pacs) as viewer:
        for description, is_drawn in views.items():
            open_study(viewer, pacs, folder, source, findings)
            viewer.show(description)
            viewer.hydrate()
            viewer.wait_to_see(shape, is_drawn)
            shot = np.frombuffer(viewer.page.screenshot(), np.uint8)
            shots.append(cv2.imdecode(shot, cv2.IMREAD_COLOR))
    picture = np.hstack([shots[0][:, :-RIGHT_PANEL], shots[1][:, LEFT_PANEL:]])
    cv2.imwrite(str(TARGET), picture, [cv2.IMWRITE_PNG_COMPRESSION, 9])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
