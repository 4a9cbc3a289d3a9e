"""Prints the speed table: `python -m benchmarks [PART...]`. docs/speed.md says what it needs."""

import argparse
from importlib import import_module

from benchmarks.table import HEADING
from dicomnode.config.workers import usable_cores

PARTS = ("analysis", "node", "backlog", "encoding", "receiving", "commands", "gpu")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}; choose from: {', '.join(PARTS)}")
    print(f"{usable_cores()} cores\n\n{HEADING}")
    for part in parts:
        for row in import_module(f"benchmarks.{part}").rows():
            print(row, flush=True)


if __name__ == "__main__":
    main()
