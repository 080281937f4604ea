"""The results for coverage: the tables, the plots and ProFuzzBench's results.csv."""

import csv
import math
from collections.abc import Callable, Sequence
from operator import itemgetter
from pathlib import Path
from statistics import median

from .builds import has_harness
from .fuzzers import ABLATIONS
from .markdown import table
from .measure import Record, Trial
from .shell import run

Groups = dict[tuple[str, str], list[Record]]


def grouped(trials: Sequence[Trial]) -> Groups:
    """The records of the trials that are over, by subject and fuzzer."""
    groups: Groups = {}
    for trial in trials:
        if ran := trial.stored("run"):
            record = {**ran, **(trial.stored("measure") or {}), "trial": trial}
            groups.setdefault((trial.name, trial.fuzzer.name), []).append(record)
    return groups


def branches(record: Record) -> float:
    return float(record["curve"][-1]["branches"])


def rate(key: str) -> Callable[[Record], float]:
    return lambda record: float(record[key] / record["trial"].seconds)


def spread(records: list[Record], figure: Callable[[Record], float]) -> str:
    values = [figure(record) for record in records]
    ranged = f" ({min(values):,.0f} to {max(values):,.0f})" if len(values) > 1 else ""
    return f"{median(values):,.0f}{ranged}"


def median_curve(records: list[Record]) -> list[tuple[float, float]]:
    def at(record: Record, mark: float) -> int:
        return max((it["branches"] for it in record["curve"] if it["seconds"] <= mark), default=0)

    marks = sorted({point["seconds"] for record in records for point in record["curve"]})
    return [(mark, median(at(record, mark) for record in records)) for mark in marks]


def time_to(goal: float, records: list[Record]) -> float:
    return next((mark for mark, reached in median_curve(records) if reached >= goal), math.inf)


def details(groups: Groups) -> str:
    figures: list[Callable[[Record], float]] = [
        branches, rate("runs"), rate("messages"), itemgetter("sequences"), itemgetter("transitions")
    ]
    head = ["Subject", "Fuzzer", "Branches", "Runs/s", "Messages/s", "State sequences", "Transitions"]
    return table(head, ([*key, *(spread(records, it) for it in figures)] for key, records in groups.items()))


def shown(ratio: float) -> str:
    return "" if math.isnan(ratio) else f"{ratio:.3g}"


def ratios(groups: Groups) -> str:
    """statewalk against the best of the peers, by the medians."""
    rows: list[list[str]] = []
    columns: list[tuple[float, float, float]] = []
    for (name, fuzzer), own in groups.items():
        peers = {it: all for (other, it), all in groups.items() if other == name and it not in ("statewalk", *ABLATIONS)}
        if fuzzer != "statewalk" or not peers:
            continue
        best = max(peers, key=lambda peer: median(map(branches, peers[peer])))
        goal = median(map(branches, peers[best]))
        # Only the replay afresh has a curve, so that says when the peer was done.
        ours, theirs = time_to(goal, own), time_to(median(it["afresh"] for it in peers[best]), peers[best])
        speeds = {
            peer: median(map(rate("runs"), records))
            for peer, records in peers.items()
            if not has_harness(peer, own[0]["trial"].subject)
        }
        fastest = max(speeds, key=lambda peer: speeds[peer], default="")
        speed = median(map(rate("runs"), own)) / speeds.get(fastest, math.nan)
        columns.append((median(map(branches, own)) / goal - 1, theirs / ours, speed))
        times = f"{theirs:.3g} s and " + (f"{ours:.3g} s" if ours < math.inf else "never")
        rows.append([name, best, f"{columns[-1][0]:+.1%}", times, f"{theirs / ours:.3g}", fastest, shown(speed)])
    if not rows:
        return ""
    lead, sooner, speed = (median([it for it in column if not math.isnan(it)] or [math.nan]) for column in zip(*columns))
    rows.append(["median", "", f"{lead:+.1%}", "", f"{sooner:.3g}", "", shown(speed)])
    head = ["Subject", "Best peer", "Lead in branches", "Peer's and statewalk's time to the peer's branches", "Times sooner"]
    return table([*head, "Fastest peer on the server", "Times that peer's runs/s"], rows)


def write_csv(groups: Groups, file: Path) -> None:
    with file.open("w", newline="") as opened:
        writer = csv.writer(opened, lineterminator="\n")
        writer.writerow(["time", "subject", "fuzzer", "run", "cov_type", "cov"])
        for key, records in groups.items():
            for record in records:
                for point in record["curve"]:
                    start = [round(point["seconds"], 3), *key, record["trial"].number]
                    for letter, unit in (("l", "lines"), ("b", "branches")):
                        writer.writerow([*start, f"{letter}_per", round(100 * point[unit] / point[f"all_{unit}"], 1)])
                        writer.writerow([*start, f"{letter}_abs", point[unit]])


def plot(groups: Groups, file: Path) -> None:
    names = list(dict.fromkeys(name for name, _ in groups))
    fuzzers = list(dict.fromkeys(fuzzer for _, fuzzer in groups))
    columns = min(3, len(names))
    rows = math.ceil(len(names) / columns)
    script = [
        f"set terminal svg size {400 * columns},{320 * rows} font 'sans-serif,12' background 'white' noenhanced",
        f"set output '{file.name}'",
        f"set multiplot layout {rows},{columns}",
        "set logscale x; set grid; set key below horizontal; set xlabel 'seconds'; set ylabel 'branches'",
    ]
    for name in names:
        own = [fuzzer for fuzzer in fuzzers if (name, fuzzer) in groups]
        lines = (f"'-' with lines linewidth 2 linecolor {fuzzers.index(it) + 1} title '{it}'" for it in own)
        script += [f"set title '{name}'", "plot " + ", ".join(lines)]
        for fuzzer in own:
            script += [*(f"{mark} {count}" for mark, count in median_curve(groups[name, fuzzer]) if count), "e"]
    file.with_suffix(".gnuplot").write_text("\n".join(script) + "\n")
    run(["gnuplot", file.with_suffix(".gnuplot")], folder=file.parent)


def write(trials: Sequence[Trial], folder: Path) -> list[str]:
    """Writes the plots and results.csv, and returns the tables."""
    groups = grouped([trial for trial in trials if trial.stored("measure")])
    if not groups:
        return []
    write_csv(groups, folder / "results.csv")
    plot(groups, folder / "branches.svg")
    return [ratios(groups), details(groups)]
