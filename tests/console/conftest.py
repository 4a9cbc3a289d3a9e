import contextlib
import sys
from types import SimpleNamespace

import pytest

from dicomnode.cli import main
from dicomnode.config import load_config
from dicomnode.node.roles import Role
from dicomnode.node.supervisor import Node
from tests.console.client import signed_in, stranger, with_token
from tests.node.harness import FakePacs, write_config


@contextlib.contextmanager
def console_alone(folder, **sections):
    """No worker and no sender, so that jobs stay as a test leaves them."""
    targets = [FakePacs().destination(name) for name in ("pacs", "archive")]
    file = write_config(folder, *targets, **sections)
    with Node(load_config(file), roles=[Role.CONSOLE]) as node:
        url, secret = node.console.url, node.console.parts.access.prepare()
        with (
            stranger(url) as nobody,
            with_token(url, secret) as api,
            signed_in(url, secret) as browser,
        ):
            yield SimpleNamespace(
                store=node.store,
                service=node.console,
                config_file=file,
                url=url,
                secret=secret,
                nobody=nobody,
                api=api,
                browser=browser,
            )


@pytest.fixture
def console(tmp_path):
    with console_alone(tmp_path, storage={"max_object_mb": 1}) as running:
        yield running


@pytest.fixture
def on_each_database(tmp_path, database_url):
    storage = {"database_url": database_url} if database_url else {}
    with console_alone(tmp_path, storage=storage) as running:
        yield running


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `dicomnode` with the console's config; returns its output, or else its error."""

    def run(*arguments):
        config = ["--config", str(tmp_path / "node.toml")]
        monkeypatch.setattr(sys, "argv", ["dicomnode", *map(str, arguments), *config])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or capsys.readouterr().out

    return run
