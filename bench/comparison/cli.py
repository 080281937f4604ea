"""The command line: plans the trials, builds what they need, and runs those that are not done."""

import argparse
import os
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

from . import results
from .builds import PEERS, Workshop
from .fuzzers import ABLATIONS, Fuzzer
from .inputs import Seeds
from .measure import Trial
from .shell import REPOSITORY, Failure, need, run
from .subjects import BUGS, SUBJECTS

ABLATED = ("mosquitto", "lighttpd")
PARTS = ("coverage", "ablations", "bugs")


def among(choices: Sequence[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        if not set(text.split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"choose among {','.join(choices)}")
        return text.split(",")

    return names


def count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError("give a whole number above 0")
    return int(text)


def added(text: str) -> Fuzzer:
    name, _, path = text.partition("=")
    if not path or not re.fullmatch(r"\w[\w+.-]*", name) or name in ("statewalk", *PEERS, *ABLATIONS):
        raise argparse.ArgumentTypeError("give NAME=PATH with a new name, such as aflnet=aflnet/afl-fuzz")
    for program in (Path(path), Path(path).parent / "afl-clang-fast"):
        if not (program.is_file() and os.access(program, os.X_OK)):
            raise argparse.ArgumentTypeError(f"{program} is no program; build it first")
    return Fuzzer(name, Path(path).absolute())


def arguments() -> argparse.Namespace:
    cache = Path(os.environ.get("STATEWALK_CACHE", REPOSITORY / ".cache")).resolve()
    parser = argparse.ArgumentParser(description="Compares statewalk with other fuzzers. Run it again to resume.")
    parser.set_defaults(cache=cache)
    option = parser.add_argument
    option("--quick", action="store_true", help="one trial of 10 s on mosquitto, for coverage alone")
    option("--parts", type=among(PARTS), help=f"some of {','.join(PARTS)}")
    option("--subjects", type=among([*SUBJECTS, *BUGS]), help="only these")
    option("--fuzzers", type=among(["statewalk", *PEERS]), default=["statewalk", *PEERS], help="only these")
    option("--add", type=added, action="append", default=[], metavar="NAME=PATH", help="a fuzzer with AFLNet's command line")
    option("--trials", type=count, help="of each fuzzer on each subject (3)")
    option("--seconds", type=count, help="of each trial (60)")
    option("--bug-trials", type=count, default=1, help="for each known bug (1)")
    option("--bug-seconds", type=count, default=300, help="the most for each (300)")
    option("--jobs", type=count, help="trials at a time, on a core each (all cores)")
    option("--build-only", action="store_true", help="stop after building")
    option("--out", type=Path, default=cache / "compare/results", help="the folder for trials and results")
    chosen = parser.parse_args()
    usual = {"parts": PARTS, "subjects": [*SUBJECTS, *BUGS], "trials": 3, "seconds": 60}
    quick = {"parts": ["coverage"], "subjects": ["mosquitto"], "trials": 1, "seconds": 10}
    for key, value in (quick if chosen.quick else usual).items():
        setattr(chosen, key, getattr(chosen, key) or value)
    return chosen


def plan(chosen: argparse.Namespace) -> list[Trial]:
    fuzzers = [*map(Fuzzer, chosen.fuzzers), *chosen.add]
    trials = []
    for name in chosen.subjects:
        subject = {**SUBJECTS, **BUGS}[name]
        own = fuzzers if ("bugs" if name in BUGS else "coverage") in chosen.parts else []
        if "ablations" in chosen.parts and name in ABLATED:
            own = list(dict.fromkeys([Fuzzer("statewalk"), *own, *map(Fuzzer, ABLATIONS)]))
        numbers, seconds = (chosen.bug_trials, chosen.bug_seconds) if name in BUGS else (chosen.trials, chosen.seconds)
        trials += [
            Trial(name, subject, fuzzer, number, seconds, chosen.out.resolve())
            for number in range(1, numbers + 1)
            for fuzzer in own
            if fuzzer.runs_on(subject)
        ]
    return trials


def find_statewalk() -> Path:
    if "STATEWALK" not in os.environ:
        print("building statewalk", flush=True)
        run(["cargo", "build", "--quiet", "--release"], folder=REPOSITORY)
        return Path(REPOSITORY, os.environ.get("CARGO_TARGET_DIR", "target"), "release/statewalk")
    if found := shutil.which(os.environ["STATEWALK"]):
        return Path(found).resolve()
    raise Failure("STATEWALK names no program; correct it, or unset it")


def each(trials: list[Trial], verb: str, jobs: int | None, action: Callable[[Trial, int], None]) -> bool:
    """Gives each trial a core. One that fails is named, and does not stop the others."""
    cores: SimpleQueue[int] = SimpleQueue()
    for core in sorted(os.sched_getaffinity(0))[:jobs]:
        cores.put(core)

    def one(trial: Trial) -> bool:
        core = cores.get()
        print(f"{verb} {trial.folder.name}", flush=True)
        try:
            action(trial, core)
            return True
        except Failure as failure:
            print(f"error: {trial.folder.name}: {failure}", file=sys.stderr)
            return False
        finally:
            cores.put(core)

    pool = ThreadPoolExecutor(cores.qsize())
    try:
        return all(list(pool.map(one, trials)))
    finally:
        pool.shutdown(cancel_futures=True)


def compare(chosen: argparse.Namespace) -> bool:
    need("clang", "llvm-cov", "llvm-profdata", "llvm-symbolizer", "gnuplot", "ip", "unshare", "taskset")
    need(*(["afl-fuzz"] if "afl++" in chosen.fuzzers else []))
    if re.search(r"[\s:,]", str(chosen.out.resolve())):
        raise Failure("ASan's options cannot hold a path with a blank, a colon or a comma; give another --out")
    trials = plan(chosen)
    if not trials:
        raise Failure("those parts have no trial on those subjects; choose others")
    workshop = Workshop(chosen.cache, find_statewalk())
    workshop.compiled("board", ".so")
    seeds = {}
    for trial in trials:
        for kind in [trial.fuzzer.kind_of_build] + ["ruler"] * (trial.name in SUBJECTS):
            workshop.build(kind, trial.subject)
        if trial.name not in seeds:
            seeds[trial.name] = Seeds(workshop, trial.subject, trial.results / "seeds" / trial.name)
    if chosen.build_only:
        return True
    # Nothing is measured while a fuzzer runs, so that each has the same neighbours.
    waiting = [trial for trial in trials if not trial.stored("run")]
    is_whole = each(waiting, "running", chosen.jobs, lambda trial, core: trial.run(workshop, seeds[trial.name], core))
    waiting = [it for it in trials if it.name in SUBJECTS and it.stored("run") and not it.stored("measure")]
    is_whole &= each(waiting, "measuring", chosen.jobs, lambda trial, _: trial.measure(workshop))
    print(f"\n{results.write(trials, chosen.out.resolve())}\nThe results are in {chosen.out}.")
    return is_whole


def main() -> int:
    try:
        return 0 if compare(arguments()) else 2
    except (Failure, OSError) as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("stopped; the same command resumes", file=sys.stderr)
        return 130
