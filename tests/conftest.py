import os

import pytest

from tests.postgres import Postgres


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch, tmp_path_factory):
    """No test reads the developer's settings or writes to their data folder."""
    for name in list(os.environ):
        if name.startswith("DICOMNODE_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.getbasetemp() / "user-data"))


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """For `storage.database_url`: an empty database of each kind."""
    if request.param == "sqlite":
        return None
    return request.getfixturevalue("postgres").new_database()
