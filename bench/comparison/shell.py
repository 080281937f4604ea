"""Runs the programs that the comparison is made of."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
NATIVE = Path(__file__).resolve().parent / "native"

Word = str | Path


class Failure(Exception):
    """Something that the user can mend. Its text says how."""


def need(*programs: str) -> None:
    for program in programs:
        if shutil.which(program) is None:
            raise Failure(f"{program} is missing: run scripts/setup bench")


def run(
    command: Sequence[Word],
    variables: Mapping[str, str] | None = None,
    folder: Path | None = None,
    inherited: Sequence[int] = (),
) -> str:
    """Returns what the command has printed, or fails with the end of its errors."""
    ended = subprocess.run(
        command,
        env={**os.environ, **(variables or {})},
        cwd=folder,
        pass_fds=inherited,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if ended.returncode != 0:
        raise Failure(f"{Path(command[0]).name} failed:\n{ended.stderr[-3000:]}")
    return ended.stdout


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder
