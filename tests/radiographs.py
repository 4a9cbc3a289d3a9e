"""The labelled real radiographs, which lie beside the checkout where they are to be had."""

from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "shared" / "radiographs"

needed = pytest.mark.skipif(not FOLDER.is_dir(), reason="../shared/radiographs is absent")
