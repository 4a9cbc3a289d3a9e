"""Save docs/images/console.png: the shipped model's job on a generated radiograph.

python -m tests.console.screenshot
"""

import tempfile
from io import BytesIO
from pathlib import Path

from PIL import Image
from pydicom import dcmread

from dicomnode.demo.images import generated_series
from dicomnode.node.supervisor import Node
from tests.console.browser import chromium, sign_in
from tests.node.harness import ROOT, FakePacs, make_config, process

TARGET = ROOT / "docs/images/console.png"


def main(folder):
    image = dcmread(BytesIO(dict(generated_series())["generated-periapical-upper"]))
    with (
        FakePacs() as pacs,
        Node(make_config(folder, destinations=[pacs.destination()])) as node,
        chromium() as browser,
    ):
        [job] = process(node, image)
        page = browser.new_page(viewport={"width": 1280, "height": 640}, color_scheme="dark")
        sign_in(page, node.console, f"/jobs/{job['id']}", name="admin")
        page.locator(".stage svg").wait_for()
        shot = Image.open(BytesIO(page.screenshot())).convert("RGB")
    shot.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(TARGET, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
