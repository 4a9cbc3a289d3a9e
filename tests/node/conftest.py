import contextlib
from types import SimpleNamespace

import pytest

from dicomnode.jobs.store import open_store
from dicomnode.node.connections import inbound
from dicomnode.node.intake import Intake
from tests.node.connected import Authority, running
from tests.node.harness import make_config


@pytest.fixture
def store(tmp_path):
    with open_store(make_config(tmp_path)) as opened:
        yield opened


@pytest.fixture
def listen(tmp_path):
    """Starts what takes images in, with no worker behind it."""
    with contextlib.ExitStack() as stack:

        def start(folder=tmp_path, **sections):
            config = make_config(folder, **sections)
            store = stack.enter_context(open_store(config))
            intake = Intake(store, config.storage)
            listener, *stow = stack.enter_context(running(inbound(config, store, intake)))
            return SimpleNamespace(
                port=listener.port, store=store, intake=intake, stow=stow[0] if stow else None
            )

        yield start


@pytest.fixture(scope="session")
def hospital(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("hospital"))


@pytest.fixture(scope="session")
def elsewhere(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("elsewhere"))
