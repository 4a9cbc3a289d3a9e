from datetime import timedelta

import pytest

from dicomnode.config import Config
from dicomnode.jobs import outbox, queue, tables
from dicomnode.jobs.store import open_store


@pytest.fixture
def config(tmp_path, database_url):
    return Config(data_dir=tmp_path / "data", storage={"database_url": database_url})


@pytest.fixture
def store(config):
    with open_store(config) as opened:
        yield opened


@pytest.fixture
def advance(monkeypatch):
    """Stops the queues' clock a little ahead, and moves it on by so many seconds."""
    moment = [tables.now() + timedelta(minutes=5)]
    for module in (queue, outbox):
        monkeypatch.setattr(module, "now", lambda: moment[0])

    def move(seconds):
        moment[0] += timedelta(seconds=seconds)

    return move
