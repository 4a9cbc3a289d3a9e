"""What every route is handed."""

from dataclasses import dataclass
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import IO, Annotated

from fastapi import Depends, Request

from dicomnode.config import Config
from dicomnode.console.access import Access
from dicomnode.console.darkroom import Darkroom
from dicomnode.console.uploads import upload_file
from dicomnode.jobs.store import Store
from dicomnode.node.intake import Intake


@dataclass(frozen=True)
class Console:
    config: Config
    store: Store
    intake: Intake
    access: Access
    darkroom: Darkroom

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
