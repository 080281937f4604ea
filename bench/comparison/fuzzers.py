"""How each fuzzer is started, and where it leaves its corpus and its count of runs."""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .builds import Build, Workshop, has_harness
from .inputs import Seeds
from .shell import Word
from .subjects import Subject

# What statewalk sets by itself.
SANITIZER = (
    "detect_leaks=0:symbolize=0:malloc_context_size=0:detect_stack_use_after_return=0"
    ":abort_on_error=1:allocator_may_return_null=1:allow_user_segv_handler=0:handle_segv=2"
)
ONE_SOCKET = ("--listen", "tcp")
BEYOND_RIVALS = "sockets,backends,sources,files,signals"
ABLATIONS = {
    "no-states": "states",
    "no-stages": "stages",
    "no-snapshots": "snapshots",
    "fork": "rewinding",
}


def sanitizer_variables(out: Path, *further: str) -> dict[str, str]:
    """ASan reads all three. honggfuzz and AFL++ fill those that are unset, and would divert or silence reports."""
    options = ":".join([SANITIZER, "handle_abort=1", f"log_path={out}/report", *further])
    return {f"{it}_OPTIONS": options for it in ("ASAN", "LSAN", "UBSAN")}


@dataclass
class Launch:
    command: list[Word]
    corpus: Path
    variables: dict[str, str] = field(default_factory=dict)
    # For one that ends at a crash, and is then started again: the file that stops it for good.
    # A signal would go to the server's handler.
    stop_file: Path | None = None


@dataclass(frozen=True)
class Fuzzer:
    name: str
    # For one that takes AFLNet's command line: its afl-fuzz, with afl-clang-fast beside it.
    path: Path | None = None

    @property
    def is_statewalk(self) -> bool:
        return self.name == "statewalk" or self.name in ABLATIONS

    @property
    def keeps_streams(self) -> bool:
        """Whether an input is one write on a connection to a server that is never reset."""
        return not self.is_statewalk and self.path is None

    @property
    def kind_of_build(self) -> str:
        if self.path:
            return f"env AFL_USE_ASAN=1 AFL_QUIET=1 {self.path.with_name('afl-clang-fast')}"
        return "statewalk" if self.is_statewalk else self.name

    def runs_on(self, subject: Subject) -> bool:
        return self.is_statewalk or subject.port > 0 and not (subject.forks and self.name == "libfuzzer")

    def launch(
        self, workshop: Workshop, subject: Subject, seeds: Seeds, out: Path, seed: int,
        options: Sequence[str] = (), limits: Mapping[str, str] | None = None,
    ) -> Launch:
        """It runs until it is interrupted. `options` are for statewalk, and `limits` for libFuzzer or AFL++."""
        build = workshop.build(self.kind_of_build, subject)
        if self.is_statewalk:
            options = ["-i", str(seeds.conversations), *build.options, *seeds.options, *options]
            return self.launch_statewalk(workshop, options, build.command, out, seed)
        launch = self.launch_other(workshop, subject, build, shutil.copytree(seeds.streams, out / "in"), seed, limits or {})
        launch.variables |= {
            **sanitizer_variables(out),
            "BENCH_REPORT": f"{out}/report.chroot",
            "HFND_TCP_PORT": str(subject.port),
            "BENCH_MODULES": os.pathsep.join(map(str, build.modules(subject))),
            **{f"AFL_{it}": "1" for it in ("NO_UI", "NO_AFFINITY", "SKIP_CPUFREQ", "I_DONT_CARE_ABOUT_MISSING_CRASHES")},
        }
        return launch

    def launch_on_a_par(self, workshop: Workshop, subject: Subject, seeds: Seeds, out: Path, seed: int) -> Launch:
        """statewalk gets only what the rivals have: their seeds, their configuration and their one socket."""
        if not self.is_statewalk:
            return self.launch(workshop, subject, seeds, out, seed)
        build = workshop.build(self.kind_of_build, subject)
        options = ["-i", str(seeds.sessions), *build.options, *seeds.options, *ONE_SOCKET, "--without", BEYOND_RIVALS]
        return self.launch_statewalk(workshop, options, build.rivals_command(subject, out), out, seed)

    def launch_statewalk(self, workshop: Workshop, options: list[str], server: list[str], out: Path, seed: int) -> Launch:
        without = ["--without", ABLATIONS[self.name]] if self.name in ABLATIONS else []
        command: list[Word] = [workshop.statewalk, "run", "-o", out / "out", "--seed", str(seed)]
        return Launch([*command, *options, *without, "--", *server], out / "out/corpus")

    def launch_other(
        self, workshop: Workshop, subject: Subject, build: Build, seeds: Path, seed: int, limits: Mapping[str, str]
    ) -> Launch:
        out = seeds.parent
        program, *arguments = build.rivals_command(subject, out)
        if self.path:
            options = f"-d -m none -t 1000+ -D 10000 -E -K -R -N tcp://127.0.0.1/{subject.port}".split()
            command: list[Word] = [self.path, "-i", seeds, "-o", out / "out", *options, "-P", subject.protocol]
            return Launch([*command, "--", program, *arguments], out / "out/replayable-queue")
        target = [f"{program}.fuzz", "--", *arguments]
        if has_harness(self.name, subject):
            target = [str(build.folder / "harness")]
        if self.name == "honggfuzz":
            command = [workshop.honggfuzz() / "honggfuzz", "-i", seeds, "-W", out, "-n", "1", "-t", "1", "-v"]
            return Launch([*command, "--", target[0], *arguments], seeds)
        if self.name == "libfuzzer":
            # Its timer's signal would reach the server, and large blocks are the server's business.
            options = "-timeout=0 -rss_limit_mb=0 -malloc_limit_mb=0 -close_fd_mask=3 -print_final_stats=1".split()
            options += [f"-artifact_prefix={out}/", f"-stop_file={out}/stop"]
            # Of two values for one option, it takes the later.
            options += map("=".join, limits.items())
            return Launch([target[0], *options, seeds, *target[1:]], seeds, stop_file=out / "stop")
        limits = {"-t": "1000", **limits}
        command = ["afl-fuzz", "-i", seeds, "-o", out / "out", "-s", str(seed), "-c", "0"]
        command += [word for limit in limits.items() for word in limit]
        # Otherwise it saves only an input that takes a second.
        return Launch([*command, "--", *target], out / "out/default/queue", {"AFL_HANG_TMOUT": limits["-t"]})

    def count(self, out: Path) -> tuple[int, int]:
        """The runs and the messages of a trial that is over. A stream counts as one message."""
        if self.is_statewalk:
            status = json.loads((out / "out/status.json").read_text())
            return status["runs"], status["messages"]
        files = [*out.glob("out/**/fuzzer_stats")] or [out / "log"]
        pattern = r"(?:Summary iterations:|number_of_executed_units: |execs_done +: )(\d+)"
        runs = sum(map(int, re.findall(pattern, files[0].read_text(errors="replace"))))
        return runs, runs
