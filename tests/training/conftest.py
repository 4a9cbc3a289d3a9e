import pytest

from tests.training.labels import write_labels


@pytest.fixture(scope="session")
def labels(tmp_path_factory):
    """One picture of each scene; shared, so not to be changed."""
    return write_labels(tmp_path_factory.mktemp("labels"))
