"""The real OHIF viewer in headless Chromium, over a real Orthanc.

`DICOMNODE_OHIF_DIST` names the `dist` folder of the npm package `@ohif/app`.
"""

import contextlib
import functools
import http.server
import json
import os
import threading
import urllib.error
import urllib.request
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.peers import LOOPBACK, program, wait_until

VIEWPORT = "[data-cy=viewport-pane]"
_CHROMIUM_OPTIONS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
]
_CONFIG = {
    "routerBasename": None,
    "extensions": [],
    "modes": [],
    "customizationService": {},
    "investigationalUseDialog": {"option": "never"},
    "maxNumberOfWebWorkers": 1,
    "defaultDataSourceName": "orthanc",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "orthanc",
            "configuration": {
                "name": "orthanc",
                "qidoRoot": "/dicom-web",
                "wadoRoot": "/dicom-web",
                "imageRendering": "wadors",
                "thumbnailRendering": "wadors",
                "enableStudyLazyLoad": True,
                "omitQuotationForMultipartRequest": True,
                "bulkDataURI": {"enabled": True},
            },
        }
    ],
}
_SCRIPTS = {  # The package's own point at public servers.
    "/app-config.js": f"window.config = {json.dumps(_CONFIG)};",
    "/init-service-worker.js": "",
}


class _Site(http.server.SimpleHTTPRequestHandler):
    """OHIF's files and Orthanc's DICOMweb under one origin."""

    def __init__(self, *arguments, pacs, **options):
        self.pacs = pacs
        super().__init__(*arguments, **options)

    def do_GET(self):
        with contextlib.suppress(ConnectionError):
            if self.path in _SCRIPTS:
                self._answer(200, "text/javascript", _SCRIPTS[self.path].encode())
            elif self.path.startswith("/dicom-web/"):
                self._ask_orthanc()
            else:
                self.path = "/index.html" if self.path.startswith("/viewer") else self.path
                super().do_GET()

    def _ask_orthanc(self):
        headers = {name: self.headers[name] for name in ("Accept", "Host")}
        request = urllib.request.Request(self.pacs.url + self.path, headers=headers)
        try:
            answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            self._answer(answer.status, answer.headers["Content-Type"], answer.read())

    def _answer(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def ohif(pacs, width=1280, height=800):
    dist = Path(os.environ.get("DICOMNODE_OHIF_DIST", "/nowhere"))
    if not (dist / "index.html").exists():
        pytest.skip("DICOMNODE_OHIF_DIST does not name OHIF's dist folder")
    chromium = program("chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    handler = functools.partial(_Site, pacs=pacs, directory=dist)
    with (
        http.server.ThreadingHTTPServer((LOOPBACK, 0), handler) as server,
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=_CHROMIUM_OPTIONS) as browser,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(90_000)
        page.add_init_script("localStorage.setItem('shownTours', '[\"basicViewerTour\"]')")
        try:
            yield Viewer(page, f"http://{LOOPBACK}:{server.server_port}")
        finally:
            server.shutdown()


class Viewer:
    def __init__(self, page, url):
        self.page, self.url = page, url

    def open(self, study_uid):
        self.page.goto(f"{self.url}/viewer?StudyInstanceUIDs={study_uid}")
        self.page.locator(f"{VIEWPORT} canvas").wait_for()

    def show(self, description, modality=""):
        thumbnails = self.page.locator("[data-cy^=study-browser-thumbnail]")
        thumbnails.filter(has_text=description).filter(has_text=modality).first.dblclick()

    def hydrate(self):
        button = self.page.locator("[data-cy=yes-hydrate-btn]")
        button.click()
        button.wait_for(state="detached")

    def seen(self, shape):
        """The viewport's pixels as RGB, resampled to the grid of the image that fills it."""
        box = self.page.locator(f"{VIEWPORT} canvas").first.bounding_box()
        shot = self.page.screenshot(clip=box)
        screen = cv2.imdecode(np.frombuffer(shot, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
        # By the geometry alone, so that the test takes nothing on OHIF's word.
        zoom = min(screen.shape[0] / shape[0], screen.shape[1] / shape[1])
        shift = [(screen.shape[axis] - 1 - zoom * (shape[axis] - 1)) / 2 for axis in (1, 0)]
        to_screen = np.array([[zoom, 0, shift[0]], [0, zoom, shift[1]]])
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        return cv2.warpAffine(screen, to_screen, shape[::-1], flags=flags).astype(int)

    def wait_to_see(self, shape, condition):
        def look():
            picture = self.seen(shape)
            return condition(picture) and [picture]

        return wait_until(look, timeout=40)[0]
