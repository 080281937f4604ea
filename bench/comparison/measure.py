"""One trial from start to result. Each half is stored when it is whole, so a comparison can resume."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .builds import Workshop
from .fuzzers import ONE_SOCKET, Fuzzer, Launch
from .inputs import Seeds, as_conversations, peer_options
from .ruler import Ruler
from .shell import Failure, emptied
from .subjects import Subject
from .trial import fuzz

# The shares of a trial's time after which coverage is measured.
MARKS = (1 / 240, 1 / 120, 1 / 60, 1 / 30, 1 / 20, 1 / 12, 1 / 6, 1 / 3, 2 / 3, 1)
Record = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    name: str
    subject: Subject
    fuzzer: Fuzzer
    number: int
    seconds: int
    results: Path

    @property
    def folder(self) -> Path:
        return self.results / "trials" / f"{self.name}-{self.fuzzer.name}-{self.seconds}s-{self.number}"

    @property
    def is_done(self) -> bool:
        return self.stored("measure") is not None

    def stored(self, name: str) -> Record | None:
        file = self.folder / f"{name}.json"
        return dict(json.loads(file.read_text())) if file.exists() else None

    def store(self, name: str, record: Record) -> None:
        (self.folder / "partial").write_text(json.dumps(record))
        (self.folder / "partial").rename(self.folder / f"{name}.json")

    def build(self, workshop: Workshop) -> None:
        for kind in (self.fuzzer.kind_of_build, "ruler"):
            workshop.build(kind, self.subject)

    def launch(self, workshop: Workshop, seeds: Seeds) -> Launch:
        return self.fuzzer.launch_on_a_par(workshop, self.subject, seeds, self.folder, self.number)

    def run(self, workshop: Workshop, seeds: Seeds, core: int) -> None:
        out = emptied(self.folder)
        launch = self.launch(workshop, seeds)
        build = workshop.build(self.fuzzer.kind_of_build, self.subject)
        start = fuzz(launch, build, out, core, self.seconds, lambda: False)
        runs, messages = self.fuzzer.count(out)
        files = [file for file in launch.corpus.iterdir() if file.is_file()]
        if runs == 0 or not files:
            raise Failure(f"{self.fuzzer.name} made no run on {self.name}: see {out / 'log'}")
        corpus = sorted((max(0.0, it.stat().st_mtime - start), str(it.relative_to(out))) for it in files)
        self.store("run", {"runs": runs, "messages": messages, "corpus": corpus})

    def corpus(self) -> list[tuple[float, Path]]:
        """The entries that were written in time, each with its age in the trial."""
        return [(time, self.folder / name) for time, name in (self.stored("run") or {})["corpus"] if time <= self.seconds]

    def measure(self, workshop: Workshop) -> None:
        corpus, folder = self.corpus(), self.folder / "ruler"
        options = [*ONE_SOCKET, *(peer_options(self.subject) if self.fuzzer.is_statewalk else [])]
        ruler = Ruler(workshop, self.subject, folder, options, lambda build: build.rivals_command(self.subject, folder))

        def contents(files: list[Path], is_continuous: bool = False) -> list[bytes]:
            if self.fuzzer.keeps_streams:
                return [text.encode() for text in as_conversations(files, is_continuous)]
            return [file.read_bytes() for file in files]

        curve: list[Record] = []
        played = 0
        for mark in (share * self.seconds for share in MARKS):
            new = [file for time, file in corpus[played:] if time <= mark]
            played += len(new)
            if new:
                ruler.replay(contents(new))
            if new or curve:
                curve.append({**(asdict(ruler.coverage()) if new else curve[-1]), "seconds": mark})
        if not curve:
            raise Failure(f"{self.fuzzer.name} kept nothing within its time: see {self.folder / 'log'}")
        files = [file for _, file in corpus]
        sequences, transitions = ruler.states(contents(files))
        result = {"sequences": sequences, "transitions": transitions, "afresh": curve[-1]["branches"]}
        if self.fuzzer.keeps_streams:
            ruler.reset()
            ruler.replay(contents(files, is_continuous=True))
            continuous = {**asdict(ruler.coverage()), "seconds": self.seconds}
            result["continuously"] = continuous["branches"]
            if continuous["branches"] > curve[-1]["branches"]:
                curve[-1] = continuous
        shutil.rmtree(ruler.folder)
        self.store("measure", {**result, "curve": curve})
