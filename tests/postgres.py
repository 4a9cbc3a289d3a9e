"""A PostgreSQL server of the tests' own, reached only by a socket in its folder."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.peers import wait_until


class Postgres:
    """`stop` and `start` keep its data and address, as a restart does."""

    def __enter__(self):
        self._psycopg = pytest.importorskip("psycopg")
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = found[-1] if found else shutil.which("initdb")
        if not initdb:
            pytest.skip("PostgreSQL is not installed")
        self._programs = Path(initdb).parent
        self._names = (f"test{number}" for number in itertools.count())
        # Not under pytest's folder, which only its owner can enter.
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self._run_as = {"cwd": self.folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(self.folder, "nobody")
            self._run_as["user"] = "nobody"
        options = ["-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, *options, "data"], check=True, **self._run_as)
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = ["-D", "data", "-k", self.folder, "-h", "", "-F", "-c", "timezone=Asia/Tokyo"]
        self._server = subprocess.Popen(
            [self._programs / "postgres", *options], stderr=subprocess.DEVNULL, **self._run_as
        )
        probe = [self._programs / "pg_isready", "-q", "-h", self.folder, "-U", "test"]
        wait_until(lambda: subprocess.run(probe).returncode == 0)

    def stop(self):
        self._server.send_signal(signal.SIGINT)  # the fast shutdown
        self._server.wait()

    def new_database(self):
        name = next(self._names)
        with self._psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://test@/{name}?host={self.folder}"
