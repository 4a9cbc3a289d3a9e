"""Showing long work on standard error: a bar on a terminal, else a line now and then."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

from dicomnode.training.trainer import Report


@contextmanager
def training_progress() -> Iterator[Report]:
    console = Console(stderr=True)
    with Progress(console=console, disable=not console.is_terminal) as progress:
        bar, shown = progress.add_task("Preparing", total=1), -1

        def report(step: int, share: float, losses: dict[str, float]) -> None:
            nonlocal shown
            text = f"Step {step}, loss {sum(losses.values()):.2f}"
            progress.update(bar, completed=share, description=text)
            if not console.is_terminal and int(share * 50) > shown:
                shown = int(share * 50)
                console.out(f"{share:.0%}: {text}")

        yield report
