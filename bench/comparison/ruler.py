"""Measures any fuzzer's corpus on one build: branches and lines by llvm-cov, and states."""

import json
import os
import struct
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from .builds import Build, Workshop
from .inputs import conversation
from .shell import Word, emptied, run
from .subjects import Subject

# As in native/board.h.
HEAD = struct.Struct("QQ16x")
MODULE = struct.Struct("QQQQ")
PROFILES = HEAD.size + 63 * MODULE.size
BOARD_BYTES = 64 << 20


@dataclass
class Coverage:
    branches: int
    all_branches: int
    lines: int
    all_lines: int


class Ruler:
    """Adds up the counters of all that it has played since it was last reset."""

    def __init__(
        self, workshop: Workshop, subject: Subject, folder: Path, options: list[str], server: Callable[[Build], list[str]]
    ) -> None:
        """`options` and the command that `server` gives a build are those under which the corpus was made."""
        self.workshop, self.subject, self.folder = workshop, subject, emptied(folder)
        self.build = workshop.build("ruler", subject)
        self.options, self.server = options, server
        self.reset()
        self.replay([conversation(["together"]).encode()])
        board = self.board.read_bytes()
        self.start_up = {key: array("Q", board[place]) for key, place in modules(board)}
        self.reset()

    def reset(self) -> None:
        self.board = self.folder / "board"
        self.board.write_bytes(b"")
        os.truncate(self.board, BOARD_BYTES)
        self.rewinds = 0

    def replay(self, conversations: Iterable[bytes]) -> None:
        with self.board.open("r+b") as board:
            variables = {"LD_PRELOAD": str(self.workshop.compiled("board", ".so")), "BENCH_BOARD": str(board.fileno())}
            played = run(self.command(conversations, self.build, ()), variables, inherited=[board.fileno()])
        self.rewinds += json.loads(played)["conversations"] - 1

    def states(self, conversations: Iterable[bytes]) -> tuple[int, int]:
        """Their sequences and transitions. A build for llvm-cov reports no state variable."""
        build = self.workshop.build("statewalk", self.subject)
        states = json.loads(run(self.command(conversations, build, self.subject.states)))
        return states["state_sequences"], states["state_transitions"]

    def command(self, conversations: Iterable[bytes], build: Build, options: Iterable[str]) -> list[Word]:
        inputs = emptied(self.folder / "inputs")
        for number, content in enumerate(conversations):
            (inputs / f"{number:06}").write_bytes(content)
        options = [*build.lines("options"), *self.options, *options]
        return [self.workshop.statewalk, "states", "--json", "-i", inputs, *options, "--", *self.server(build)]

    def coverage(self) -> Coverage:
        with self.board.open("rb") as file:
            used, _ = HEAD.unpack(file.read(HEAD.size))
            file.seek(0)
            board = bytearray(file.read(PROFILES + used))
        # llvm-cov derives most counts by subtracting others. So start-up must be counted as often
        # as the code after it has run, or the branches of every function that waits would be wrong.
        for key, place in modules(board):
            if key in self.start_up:
                counts = zip(array("Q", board[place]), self.start_up[key])
                board[place] = array("Q", (own + self.rewinds * each for own, each in counts)).tobytes()
        raw, merged = self.folder / "profraw", self.folder / "profdata"
        raw.write_bytes(board[PROFILES:])
        run(["llvm-profdata", "merge", "-sparse", raw, "-o", merged])
        objects = [f"-object={module}" for module in self.build.modules(self.subject)]
        # OpenSSL's own command is no part of a harness.
        options = ["-summary-only", f"-instr-profile={merged}", "-ignore-filename-regex=/apps/|^/usr/", "-num-threads=1"]
        totals = json.loads(run(["llvm-cov", "export", *options, self.build.command[0], *objects]))["data"][0]["totals"]
        return Coverage(*(totals[unit][part] for unit in ("branches", "lines") for part in ("covered", "count")))


def modules(board: bytes | bytearray) -> list[tuple[int, slice]]:
    """The key of each module, and the place of its counters."""
    _, count = HEAD.unpack_from(board)
    rows = (MODULE.unpack_from(board, HEAD.size + index * MODULE.size) for index in range(count))
    return [(key, slice(PROFILES + start, PROFILES + end)) for key, start, end, _ in rows]
