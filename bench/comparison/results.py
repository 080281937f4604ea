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
    """The records of the trials that have been measured, by subject and fuzzer."""
    groups: Groups = {}
    for trial in trials:
        if (ran := trial.stored("run")) and (measured := trial.stored("measure")):
            record = {**ran, **measured, "trial": trial}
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


def best_rival(name: str, groups: Groups) -> str | None:
    """The one with the most branches on that subject."""
    rivals = rivals_on(name, groups)
    return max(rivals, key=lambda rival: median(map(branches, rivals[rival]))) if rivals else None


def rivals_on(name: str, groups: Groups) -> dict[str, list[Record]]:
    return {it: all for (other, it), all in groups.items() if other == name and it not in ("statewalk", *ABLATIONS)}


def ratios(groups: Groups) -> str:
    """statewalk against the best and the fastest of the rivals, by the medians."""
    rows: list[list[str]] = []
    columns: list[tuple[float, float, float]] = []
    for (name, fuzzer), own in groups.items():
        rivals, best = rivals_on(name, groups), best_rival(name, groups)
        if fuzzer != "statewalk" or not best:
            continue
        goal = median(map(branches, rivals[best]))
        lead = median(map(branches, own)) / goal - 1
        # Only the replay afresh has a curve, so that says when the rival was done.
        sooner = time_to(median(it["afresh"] for it in rivals[best]), rivals[best]) / time_to(goal, own)
        speeds = {
            rival: median(map(rate("runs"), records))
            for rival, records in rivals.items()
            if not has_harness(rival, own[0]["trial"].subject)
        }
        fastest = max(speeds, key=lambda rival: speeds[rival], default="")
        speed = median(map(rate("runs"), own)) / speeds.get(fastest, math.nan)
        columns.append((lead, sooner, speed))
        rows.append([
            name, spread(own, branches), f"{best}, {spread(rivals[best], branches)}", f"{lead:+.1%}", shown(sooner),
            spread(own, rate("runs")), fastest and f"{fastest}, {spread(rivals[fastest], rate('runs'))}", shown(speed),
        ])
    if not rows:
        return ""
    lead, sooner, speed = (median([it for it in column if not math.isnan(it)] or [math.nan]) for column in zip(*columns))
    rows.append(["median", "", "", f"{lead:+.1%}", shown(sooner), "", "", shown(speed)])
    return table(["Subject", "Branches", "Best rival", "Lead", "Times sooner", "Runs/s", "Fastest rival", "Ratio"], rows)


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


def write(trials: Sequence[Trial], folder: Path) -> dict[str, str]:
    """Writes the plots and results.csv, and returns the tables by name."""
    if not (groups := grouped(trials)):
        return {}
    write_csv(groups, folder / "results.csv")
    plot(groups, folder / "branches.svg")
    return {"rivals": ratios(groups), "fuzzers": details(groups)}
