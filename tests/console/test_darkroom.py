import os
import signal
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import psutil
import pytest
from PIL import Image

from dicomnode.console import guard
from dicomnode.console.darkroom import Darkroom
from dicomnode.errors import UnreadableError
from dicomnode.jobs.queries import audit_trail
from tests.jobs.rows import arrive
from tests.node.harness import image, part10
from tests.peers import wait_until


@pytest.fixture
def stuck(tmp_path):
    """Reading it never ends, as with a decoder that hangs."""
    os.mkfifo(tmp_path / "stuck")
    return tmp_path / "stuck"


def show(darkroom, path):
    return darkroom.order("view", path, 10**6, None, 1000)


def test_it_outlives_a_crash_a_hang_and_a_damaged_file(tmp_path, stuck):
    good, damaged, radiograph = tmp_path / "good", tmp_path / "damaged", image()
    good.write_bytes(part10(radiograph))
    damaged.write_bytes(good.read_bytes()[:-500])
    with Darkroom() as darkroom:
        with pytest.raises(UnreadableError, match="truncated"):
            show(darkroom, damaged).result()
        crashing = show(darkroom, stuck)
        with stuck.open("wb"):  # returns once the darkroom reads
            os.kill(darkroom.pid, signal.SIGSEGV)
            assert "crashed" in str(crashing.exception())
        darkroom.patience_seconds = 0.2
        with pytest.raises(UnreadableError, match=r"took over 0\.2 s"):
            show(darkroom, stuck).result()
        darkroom.patience_seconds = 60
        picture = Image.open(BytesIO(b64decode(show(darkroom, good).result()["png"])))
        assert np.array_equal(picture, radiograph.pixel_array)
        last = darkroom.pid
    assert not psutil.pid_exists(last)


def test_a_hung_image_holds_up_no_page_and_no_stop(console, stuck):
    arrive(console.store, file=console.store.spool.add_image([part10(image())]))
    darkroom, waiting = console.service.parts.darkroom, 2 * guard.THREADS
    hung = show(darkroom, stuck)
    with ThreadPoolExecutor(waiting) as pool, stuck.open("wb"):
        views = [pool.submit(console.browser.get, "/jobs/1/view") for _ in range(waiting)]
        wait_until(lambda: len(audit_trail(console.store, limit=99, job_id=1)) == waiting)
        assert console.browser.get("/jobs/1").is_success
        assert not hung.done()
        os.kill(darkroom.pid, signal.SIGKILL)
        assert all("<image" in view.result().text for view in views)
    hung = show(darkroom, stuck)
    with stuck.open("wb"):
        darkroom.close()
        assert isinstance(hung.exception(), UnreadableError)
