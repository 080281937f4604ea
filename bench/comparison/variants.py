"""statewalk with all that it can do, `--vary` included, beside the best rival for as long."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from statistics import median

from .builds import Workshop
from .fuzzers import Fuzzer, Launch
from .inputs import Seeds, conversation, peer_options
from .markdown import table
from .measure import Trial
from .results import best_rival, grouped, spread
from .results import branches as branches_of_rival
from .ruler import Ruler
from .shell import Failure

SUFFIX = "-varied"


class VariedTrial(Trial):
    def launch(self, workshop: Workshop, seeds: Seeds) -> Launch:
        varied = workshop.build("statewalk", self.subject).configuration or "arguments"
        return self.fuzzer.launch(workshop, self.subject, seeds, self.folder, self.number, ["--vary", varied])

    def measure(self, workshop: Workshop) -> None:
        # A variant edits its file by a relative path and by offsets, so the ruler needs the same folder and the same file.
        fuzzed = workshop.build("statewalk", self.subject)
        options = [*peer_options(self.subject), "--directory", str(fuzzed.folder)]
        ruler = Ruler(workshop, self.subject, self.folder / "ruler", options, lambda it: it.command_with(fuzzed.configuration))

        def reach(conversations: Sequence[str]) -> int:
            ruler.reset()
            ruler.replay(it.encode() for it in conversations)
            return ruler.coverage().branches

        entries = [file.read_text() for _, file in self.corpus()]
        variants = sorted({line for it in entries for line in it.splitlines() if line.startswith("variant ")})
        usual = conversation(["together"])
        # To read a setting is no merit of the search, so what only the variants' starts reach is taken off.
        of_starts = reach([usual, *(conversation([it, "together"], 5) for it in variants)]) - reach([usual])
        if variants and of_starts <= 0:
            raise Failure(f"no variant has an effect on the ruler's build: try `statewalk check -i` on {ruler.folder / 'inputs'}")
        result = {"branches": reach(entries) - of_starts, "of_starts": of_starts, "variants": len(variants)}
        status = json.loads((self.folder / "out/status.json").read_text())
        shutil.rmtree(ruler.folder)
        self.store("measure", result | {key: status[key] for key in ("stability", "stability_samples")})


def plan(short: Sequence[Trial], trials: int, seconds: int) -> tuple[list[Trial], list[Trial]]:
    """statewalk's trials, and those of the rival that has done best in the `short` ones."""
    varied: list[Trial] = []
    beside: list[Trial] = []
    groups = grouped(short)
    for name, first in {it.name: it for it in short}.items():
        fuller = replace(first.subject, recipe=first.subject.fuller_recipe or first.subject.recipe)
        best = best_rival(name, groups)
        for number in range(1, trials + 1):
            varied.append(VariedTrial(name + SUFFIX, fuller, Fuzzer("statewalk"), number, seconds, first.results))
            beside += [replace(groups[name, best][0]["trial"], number=number, seconds=seconds)] if best else []
    return varied, beside


def tables(varied: Sequence[Trial], beside: Sequence[Trial]) -> dict[str, str]:
    own = grouped(varied)
    rows: list[list[str]] = []
    leads: list[float] = []
    for (name, rival), theirs in grouped(beside).items():
        if ours := own.get((name + SUFFIX, "statewalk")):
            leads.append(median(it["branches"] for it in ours) / median(map(branches_of_rival, theirs)) - 1)
            samples = sum(it["stability_samples"] for it in ours)
            stable = sum(it["stability"] * it["stability_samples"] for it in ours if it["stability_samples"])
            rows.append([
                name, spread(ours, itemgetter("branches")), f"{rival}, {spread(theirs, branches_of_rival)}",
                f"{leads[-1]:+.1%}", spread(ours, itemgetter("variants")), f"{stable:.0f} of {samples}",
            ])
    if not rows:
        return {}
    rows.append(["median", "", "", f"{median(leads):+.1%}", "", ""])
    return {"variants": table(["Subject", "Branches", "Best rival", "Lead", "Variants kept", "Stable samples"], rows)}
