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

from . import bug_results, results, variants
from .bug import Bug
from .bug_trial import BugTrial
from .builds import PEERS, Workshop
from .fuzzers import ABLATIONS, Fuzzer
from .inputs import Seeds
from .known_bugs import BUGS
from .measure import Trial
from .shell import REPOSITORY, Failure, emptied, need, run
from .subjects import SUBJECTS

ABLATED = ("mosquitto", "lighttpd")
PARTS = ("coverage", "variants", "ablations", "bugs")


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
    option("--subjects", type=among([*SUBJECTS]), help="only these, and no bug but those of --bugs")
    option("--bugs", type=among([*BUGS, "tuned", "untuned"]), help="only these known bugs, or those that are tuned or untuned")
    option("--fuzzers", type=among(["statewalk", *PEERS]), help="only these (all, but for a bug only its best rival)")
    option("--add", type=added, action="append", default=[], metavar="NAME=PATH", help="a fuzzer with AFLNet's command line")
    option("--trials", type=count, help="of each fuzzer on each subject (3)")
    option("--seconds", type=count, help="of each trial (60)")
    option("--vary-trials", type=count, default=1, help="with --vary, and of the best rival beside it (1)")
    option("--vary-seconds", type=count, default=300, help="of each of those (300)")
    option("--bug-trials", type=count, default=3, help="of statewalk on each known bug (3)")
    option("--rival-trials", type=count, default=1, help="of a rival on each known bug (1)")
    option("--bug-seconds", type=count, default=300, help="the most for each (300)")
    option("--jobs", type=count, help="trials at a time, on a core each (all cores)")
    option("--build-only", action="store_true", help="stop after building")
    option("--out", type=Path, default=cache / "compare/results", help="the folder for trials and results")
    chosen = parser.parse_args()
    usual = {"parts": PARTS, "trials": 3, "seconds": 60}
    quick = {"parts": ["coverage"], "subjects": ["mosquitto"], "trials": 1, "seconds": 10}
    for key, value in (quick if chosen.quick else usual).items():
        setattr(chosen, key, getattr(chosen, key) or value)
    if not chosen.subjects and not chosen.bugs:
        chosen.subjects, chosen.bugs = [*SUBJECTS], [*BUGS]
    return chosen


def plan_coverage(chosen: argparse.Namespace) -> list[Trial]:
    fuzzers = [*map(Fuzzer, chosen.fuzzers or ["statewalk", *PEERS]), *chosen.add]
    trials = []
    for name in chosen.subjects or []:
        # Only their coverage says which rival is to run beside --vary.
        own = fuzzers if {"coverage", "variants"} & {*chosen.parts} else []
        if "ablations" in chosen.parts and name in ABLATED:
            own = list(dict.fromkeys([Fuzzer("statewalk"), *own, *map(Fuzzer, ABLATIONS)]))
        trials += [
            Trial(name, SUBJECTS[name], fuzzer, number, chosen.seconds, chosen.out.resolve())
            for number in range(1, chosen.trials + 1)
            for fuzzer in own
            if fuzzer.runs_on(SUBJECTS[name])
        ]
    return trials


def chosen_bugs(chosen: argparse.Namespace) -> list[Bug]:
    names = set(chosen.bugs or []) if "bugs" in chosen.parts else set()
    return [bug for bug in BUGS.values() if names & {bug.name, "tuned" if bug.is_tuned else "untuned"}]


def plan_bug(bug: Bug, chosen: argparse.Namespace) -> list[BugTrial]:
    able = ["statewalk", *(rival.name for rival in bug.rivals)]
    fuzzers = [Fuzzer(name) for name in able if name in (chosen.fuzzers or able[:2])]
    # An added fuzzer gets no limit, so it can see only what a sanitizer reports.
    if bug.subject.protocol and any(not rival.limits and not rival.sanitizer for rival in bug.rivals):
        fuzzers += chosen.add
    return [
        BugTrial(bug.name, bug.subject, fuzzer, number, chosen.bug_seconds, chosen.out.resolve(), bug)
        for fuzzer in fuzzers
        for number in range(1, (chosen.bug_trials if fuzzer.is_statewalk else chosen.rival_trials) + 1)
    ]


def find_statewalk() -> Path:
    if "STATEWALK" not in os.environ:
        print("building statewalk", flush=True)
        run(["cargo", "build", "--quiet", "--release"], folder=REPOSITORY)
        return Path(REPOSITORY, os.environ.get("CARGO_TARGET_DIR", "target"), "release/statewalk")
    if found := shutil.which(os.environ["STATEWALK"]):
        return Path(found).resolve()
    raise Failure("STATEWALK names no program; correct it, or unset it")


def each(trials: list[Trial], verb: str, jobs: int | None, action: Callable[[Trial, int], None]) -> None:
    """Gives each trial a core. One that fails is named, and does not stop the others."""
    cores: SimpleQueue[int] = SimpleQueue()
    for core in sorted(os.sched_getaffinity(0))[:jobs]:
        cores.put(core)

    def one(trial: Trial) -> None:
        core = cores.get()
        print(f"{verb} {trial.folder.name}", flush=True)
        try:
            action(trial, core)
        except Failure as failure:
            print(f"error: {trial.folder.name}: {failure}", file=sys.stderr)
        finally:
            cores.put(core)

    pool = ThreadPoolExecutor(cores.qsize())
    try:
        list(pool.map(one, trials))
    finally:
        pool.shutdown(cancel_futures=True)


def prepare(trials: list[Trial], workshop: Workshop) -> dict[str, Seeds]:
    """The seeds of each subject or bug that has all its builds. One that fails does not stop the others."""
    seeds = {}
    for name in dict.fromkeys(trial.name for trial in trials):
        own = [trial for trial in trials if trial.name == name]
        try:
            for trial in own:
                trial.build(workshop)
            seeds[name] = Seeds(workshop, own[0].subject, own[0].results / "seeds" / name)
        except Failure as failure:
            print(f"error: {name}: {failure}", file=sys.stderr)
    return seeds


def complete(trials: list[Trial], workshop: Workshop, chosen: argparse.Namespace) -> bool:
    """Builds, runs and measures what is not done. Every first trial comes before any second."""
    waiting = sorted((it for it in trials if not it.is_done), key=lambda it: it.number)
    seeds = prepare(waiting, workshop)
    ready = [it for it in waiting if it.name in seeds]
    if chosen.build_only:
        return ready == waiting
    # Nothing is measured while a fuzzer runs, so that each has the same neighbours.
    each([it for it in ready if not it.stored("run")], "running", chosen.jobs, lambda it, core: it.run(workshop, seeds[it.name], core))
    each([it for it in ready if it.stored("run") and not it.is_done], "measuring", chosen.jobs, lambda it, _: it.measure(workshop))
    return all(it.is_done for it in trials)


def publish(tables: dict[str, str], out: Path) -> None:
    folder = emptied(out / "tables")
    for name, text in tables.items():
        (folder / f"{name}.md").write_text(text)
    text = "\n".join(filter(None, tables.values()))
    (out / "results.md").write_text(text)
    print(f"\n{text}\nThe results are in {out}.")


def compare(chosen: argparse.Namespace) -> bool:
    out = chosen.out.resolve()
    if re.search(r"[\s:,]", str(out)):
        raise Failure("ASan's options cannot hold a path with a blank, a colon or a comma; give another --out")
    bugs = chosen_bugs(chosen)
    measured, timed = plan_coverage(chosen), [trial for bug in bugs for trial in plan_bug(bug, chosen)]
    trials = [*measured, *timed]
    if not trials:
        raise Failure("those parts have no trial on those subjects or bugs; choose others")
    need("clang", "llvm-cov", "llvm-profdata", "llvm-symbolizer", "gnuplot", "ip", "unshare", "taskset")
    need(*(["afl-fuzz"] if any(trial.fuzzer.name == "afl++" for trial in trials) else []))
    workshop = Workshop(chosen.cache, find_statewalk())
    workshop.compiled("board", ".so")
    is_whole = complete(trials, workshop, chosen)
    varied, beside = variants.plan(measured if "variants" in chosen.parts else [], chosen.vary_trials, chosen.vary_seconds)
    is_whole &= complete([*varied, *beside], workshop, chosen)
    if not chosen.build_only:
        publish(results.write(measured, out) | variants.tables(varied, beside) | bug_results.tables(bugs, timed), out)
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
