"""Looks through the folder of a running trial for the first result that is its known bug."""

import contextlib
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .inputs import conversation, send
from .judge import Judge
from .shell import run


@dataclass(frozen=True)
class Sighting:
    # The time of day at which the fuzzer wrote it.
    time: float
    reported_as: str


class Watch:
    """Examines each file again when it has changed, as a result does when it is minimized."""

    def __init__(self, out: Path, patterns: Iterable[str], examine: Callable[[Path], str | None]) -> None:
        """`examine` says what a file reports the bug as, or None if the file is of something else."""
        self.out, self.patterns, self.examine = out, list(patterns), examine
        self.seen: set[tuple[float, int, Path]] = set()
        self.first: Sighting | None = None

    def look(self) -> Sighting | None:
        # A file that the fuzzer is just replacing is there at the next look.
        with contextlib.suppress(FileNotFoundError):
            files = [(it.stat(), it) for pattern in self.patterns for it in self.out.glob(pattern)]
            for version in sorted({(about.st_mtime, about.st_size, file) for about, file in files} - self.seen):
                time, _, file = version
                if not self.first and (reported_as := self.examine(file)):
                    self.first = Sighting(time, reported_as)
                self.seen.add(version)
        return self.first


def watch_campaign(out: Path, judge: Judge) -> Watch:
    """For statewalk: its findings and leads, with their failures that have other stacks."""

    def examine(report: Path) -> str | None:
        steps = report.with_name("conversation").read_text()
        if not judge.bug.check.matches(report.read_text(errors="replace"), steps):
            return None
        # Recorded flights would be clean on any build with other nonces.
        edits = report.with_name("edits")
        if not judge.shows_bug(edits.read_text() if edits.exists() else steps):
            return None
        rank = report.relative_to(out).parts[1].removesuffix("s")
        return f"{rank}: {json.loads(report.with_name('cause.json').read_text())['kind']}"

    folders = [f"out/{rank}/[!.]*{inner}" for rank in ("findings", "leads") for inner in ("", "/others/[!.]*")]
    return Watch(out, (f"{folder}/report.txt" for folder in folders), examine)


def watch_reports(out: Path, judge: Judge) -> Watch:
    """For a rival's crashes. Its server is never reset, so one input need not replay, and the report is trusted."""

    def examine(file: Path) -> str | None:
        # libFuzzer saves the input there, and has the report written to its own log.
        text = out / "log" if file.name.startswith(("crash-", "leak-")) else file
        # One report may list several leaks.
        reports = re.split(r"==ERROR|(?=Direct leak)", text.read_text(errors="replace"))
        return "crash" if any(judge.bug.check.matches(symbolized(it)) for it in reports) else None

    return Watch(out, ("report.*", "crash-*", "leak-*"), examine)


def watch_inputs(out: Path, judge: Judge, pattern: str) -> Watch:
    """For inputs that took a rival over a limit. It cannot tell why they did, so statewalk's check does."""

    def examine(file: Path) -> str | None:
        return "over its limit" if judge.shows_bug(conversation([send(file.read_bytes()), "check amplification"], 6)) else None

    return Watch(out, [pattern], examine)


def symbolized(report: str) -> str:
    """The report, followed by the functions of its first frames that have no name."""
    frames = re.findall(r"#\d+ 0x\w+ +\((/\S+)\+(0x\w+)\)", report)[:8]
    return report + functions(*map(" ".join, frames))


@cache
def functions(*frames: str) -> str:
    return run(["llvm-symbolizer", *frames]) if frames else ""
