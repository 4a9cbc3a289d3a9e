from importlib.util import find_spec

import pytest

from tests.training.labels import write_labels


@pytest.fixture(scope="session")
def libraries():
    missing = [name for name in ("ultralytics", "timm", "detectron2") if not find_spec(name)]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}; .ci/published runs this")


@pytest.fixture(scope="session")
def labels(tmp_path_factory):
    return write_labels(tmp_path_factory.mktemp("labels"))
