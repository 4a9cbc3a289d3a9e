"""The secret, and the sessions opened with it. They are files, so every console shares them."""

import hmac
import os
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dicomnode.config import Config
from dicomnode.jobs.errors import StoreError

FOLDER = "console"
SHORTEST_SECRET = 20
"""A file that was cut short, or emptied, opens nothing."""


@dataclass(frozen=True)
class Session:
    name: str
    form_token: str
    """Each form repeats it; another site cannot know it."""


class Access:
    def __init__(self, config: Config) -> None:
        self.folder = config.data_dir / FOLDER
        self.session_seconds = round(config.console.session_hours * 3600)
        self._secret = self.folder / "secret"
        self._address = self.folder / "address"
        self._sessions = self.folder / "sessions"

    def prepare(self, *, new_secret: bool = False) -> str:
        """Returns the secret, made if there is none. A new one ends every session."""
        try:
            self.folder.mkdir(mode=0o700, exist_ok=True)
            self._sessions.mkdir(mode=0o700, exist_ok=True)
            if new_secret or self._read_secret() is None:
                _write_private(self._secret, secrets.token_hex(24))
            return self._read_secret() or ""
        except OSError as error:
            raise StoreError(
                f"Cannot use {error.filename or self.folder}: {error.strerror}."
                " Run this as the node's user"
            ) from None

    def admits(self, offered: str) -> bool:
        secret = self._read_secret()
        return secret is not None and same(offered.strip(), secret)

    def open_session(self, name: str) -> str:
        """Returns the token for its cookie."""
        for file in self._sessions.iterdir():
            with suppress(FileNotFoundError):
                if self._has_lapsed(file):
                    file.unlink()
        token = secrets.token_urlsafe(32)
        _write_private(self._session_file(token), name)
        return token

    def session(self, token: str) -> Session | None:
        file = self._session_file(token)
        with suppress(FileNotFoundError):
            if not self._has_lapsed(file):
                return Session(file.read_text("utf-8").strip(), self._sign("form", token))
        return None

    def close_session(self, token: str) -> None:
        self._session_file(token).unlink(missing_ok=True)

    def announce(self, url: str) -> None:
        """For `dicomnode console`, since only the running node knows the port that it got."""
        _write_private(self._address, url)

    def announced(self) -> str | None:
        return self._address.read_text("utf-8").strip() if self._address.exists() else None

    def _read_secret(self) -> str | None:
        try:
            secret = self._secret.read_text("utf-8-sig", errors="replace").strip()
        except FileNotFoundError:
            return None
        return secret if len(secret) >= SHORTEST_SECRET else None

    def _session_file(self, token: str) -> Path:
        return self._sessions / self._sign("session", token)

    def _sign(self, purpose: str, token: str) -> str:
        key = (self._read_secret() or secrets.token_hex()).encode()
        return hmac.new(key, f"{purpose} {token}".encode(), "sha256").hexdigest()

    def _has_lapsed(self, file: Path) -> bool:
        return time.time() - file.stat().st_mtime > self.session_seconds


def same(offered: str, known: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), known.encode())


def _write_private(path: Path, text: str) -> None:
    """In place, so that a file which root rewrites stays the node's."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(text + "\n")
