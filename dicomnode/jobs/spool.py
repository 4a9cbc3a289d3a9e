"""The files: received images and results, synced before a row names them."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path

from dicomnode.jobs.clock import now

IMAGES = "spool"
RESULTS = "results"


class Spool:
    """Names are relative to the data folder, and nothing that a sender wrote goes into one."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._synced_folders: set[Path] = set()
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for area in (IMAGES, RESULTS):
            self._make_folder(root / area)

    def add_image(self, chunks: Iterable[bytes]) -> str:
        return self._add(IMAGES, "", chunks)

    def add_result(self, label: str, content: bytes) -> str:
        return self._add(RESULTS, f"{label}-", [content])

    def path(self, name: str) -> Path:
        return self.root / name

    def remove(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)

    def release(self, name: str) -> None:
        """Tells the system that the file will not be read again soon."""
        with suppress(OSError), self.path(name).open("rb") as file:
            _release_pages(file.fileno())

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    def mark_path(self, mark: str) -> Path:
        return self.root / IMAGES / f"database-{mark}"

    def leave_mark(self, mark: str) -> None:
        self.mark_path(mark).touch(mode=0o600)
        _sync_folder(self.root / IMAGES)

    def days(self, area: str) -> Iterator[tuple[date, Path]]:
        """Each day's folder."""
        for folder in (self.root / area).iterdir():
            with suppress(ValueError):
                yield date.fromisoformat(folder.name), folder

    def _add(self, area: str, prefix: str, chunks: Iterable[bytes]) -> str:
        """A new file every time, so a half-written one is never one that a row names."""
        folder = self.root / area / now().date().isoformat()
        self._make_folder(folder)
        descriptor, path = tempfile.mkstemp(suffix=".dcm", prefix=prefix, dir=folder)  # mode 0600
        name = f"{area}/{folder.name}/{Path(path).name}"
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(descriptor)
                if area == IMAGES:
                    _release_pages(descriptor)
            _sync_folder(folder)
        except OSError:
            self.remove(name)
            raise
        return name

    def _make_folder(self, folder: Path) -> None:
        if folder not in self._synced_folders or not folder.is_dir():
            folder.mkdir(mode=0o700, exist_ok=True)
            _sync_folder(folder.parent)
            self._synced_folders.add(folder)


def _release_pages(descriptor: int) -> None:
    """The next file then reuses them, which is cheaper than fresh ones."""
    if sys.platform == "linux":
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def _sync_folder(folder: Path) -> None:
    if os.name != "posix":
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
