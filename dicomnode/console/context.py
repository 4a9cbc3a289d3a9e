"""What every route is handed."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from shutil import copyfileobj, rmtree
from tempfile import TemporaryDirectory
from typing import IO, Annotated

from fastapi import Depends, Request

from dicomnode.config import Config
from dicomnode.console.access import Access
from dicomnode.console.darkroom import Darkroom
from dicomnode.console.uploads import upload_file
from dicomnode.jobs.store import Store
from dicomnode.node.intake import Intake

UPLOAD_SECONDS = 600


@dataclass(frozen=True)
class Console:
    config: Config
    store: Store
    intake: Intake
    access: Access
    darkroom: Darkroom
    starting: threading.Event = field(default_factory=threading.Event)
    """Set while the node's other roles have yet to come up."""

    def sweep_uploads(self) -> None:
        """What a kill left behind. A fresh one may be another console's."""
        for folder in self.access.folder.glob("upload-*"):
            with suppress(FileNotFoundError):
                if time.time() - folder.stat().st_mtime > UPLOAD_SECONDS:
                    rmtree(folder)

    def upload(self, file: IO[bytes], spacing_mm: float | None, actor: str) -> int:
        with TemporaryDirectory(prefix="upload-", dir=self.access.folder) as folder:
            path = Path(folder, "file")
            with path.open("wb") as copy:
                copyfileobj(file, copy)
            parts = self.config, self.store, self.intake, self.darkroom
            return upload_file(*parts, path, spacing_mm=spacing_mm, actor=actor)


async def _console(request: Request) -> Console:
    console: Console = request.app.state.console
    return console


async def _actor(request: Request) -> str:
    return str(request.state.actor)


Node = Annotated[Console, Depends(_console)]
Actor = Annotated[str, Depends(_actor)]
