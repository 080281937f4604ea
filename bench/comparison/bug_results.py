"""The tables of known bugs: the time to each, and the share that was found."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from .bug import Bug
from .bug_trial import BugTrial
from .markdown import table


def seconds(trial: BugTrial) -> float:
    """Infinite unless it has found its bug."""
    found = (trial.stored("run") or {}).get("found")
    return math.inf if found is None else float(found)


def hits(trials: Sequence[BugTrial]) -> list[bool]:
    return [seconds(trial) < math.inf for trial in trials]


def times(trials: Sequence[BugTrial]) -> str:
    def shown(trial: BugTrial) -> str:
        if (taken := seconds(trial)) < math.inf:
            return f"{taken:.1f} s" if taken < 10 else f"{taken:.0f} s"
        return f"over {trial.seconds} s" if trial.stored("run") else "did not run"

    return ", ".join(map(shown, trials)) or "no trial"


@dataclass
class Row:
    bug: Bug
    own: list[BugTrial]
    # Those of the rival that found it soonest.
    theirs: list[BugTrial]

    @classmethod
    def of(cls, bug: Bug, trials: Sequence[BugTrial]) -> "Row":
        by_fuzzer: dict[str, list[BugTrial]] = {}
        for trial in trials:
            if trial.bug is bug:
                by_fuzzer.setdefault(trial.fuzzer.name, []).append(trial)
        own = by_fuzzer.pop("statewalk", [])
        ranked = sorted(by_fuzzer.values(), key=lambda it: (median(map(seconds, it)), min(map(seconds, it))))
        return cls(bug, own, ranked[0] if ranked else [])

    def cells(self) -> list[str]:
        bug = self.bug
        reported = dict.fromkeys((trial.stored("run") or {}).get("as", "") for trial in self.own)
        rival = [self.theirs[0].fuzzer.name if self.theirs else "", times(self.theirs)]
        return [
            bug.name, bug.program, bug.kind, "tuned" if bug.is_tuned else "untuned",
            times(self.own), ", ".join(filter(None, reported)),
            *(rival if bug.rivals else [f"none: {bug.why_no_rival}", ""]),
        ]


def shares(rows: Sequence[Row]) -> list[str]:
    def share(among: Sequence[Row], is_found: Callable[[Row], bool]) -> str:
        found = sum(map(is_found, among))
        return f"{found} of {len(among)} ({found / len(among):.0%})" if among else ""

    own = [row for row in rows if row.own]
    # A bug that no rival can see is one that the rivals miss. If they were not asked to try one, they have no share.
    theirs = rows if all(row.theirs for row in rows if row.bug.rivals) else []
    both = [row for row in own if row.theirs]
    return [
        share(own, lambda row: any(hits(row.own))),
        share(own, lambda row: all(hits(row.own))),
        share(theirs, lambda row: any(hits(row.theirs))),
        share(both, lambda row: hits(row.own)[0]),
        share(both, lambda row: hits(row.theirs)[0]),
    ]


def tables(bugs: Sequence[Bug], trials: Sequence[BugTrial]) -> dict[str, str]:
    if not bugs:
        return {}
    rows = [Row.of(bug, trials) for bug in bugs]
    head = ["Bug", "Program", "Kind", "Set", "statewalk", "Reported as", "Best rival", "Its time"]
    sets = {
        "tuned": [row for row in rows if row.bug.is_tuned],
        "untuned": [row for row in rows if not row.bug.is_tuned],
        "all": rows,
    }
    totals = [
        "Set", "Bugs", "statewalk, in any trial", "statewalk, in every trial", "Best rival",
        "Where both ran: statewalk's first trial", "The rival's first trial",
    ]
    return {
        "bugs": table(head, (row.cells() for row in rows)),
        "shares": table(totals, ([name, str(len(among)), *shares(among)] for name, among in sets.items())),
    }
