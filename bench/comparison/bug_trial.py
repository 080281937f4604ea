"""A trial that ends when the fuzzer has found a known bug."""

from dataclasses import dataclass

from .bug import Bug, Rival
from .builds import Workshop
from .fuzzers import sanitizer_variables
from .inputs import Seeds
from .judge import Judge
from .measure import Trial
from .shell import Failure, emptied
from .sightings import watch_campaign, watch_inputs, watch_reports
from .subjects import Subject
from .trial import fuzz


@dataclass(frozen=True)
class BugTrial(Trial):
    bug: Bug

    @property
    def is_done(self) -> bool:
        return self.stored("run") is not None

    def build(self, workshop: Workshop) -> None:
        workshop.build(self.fuzzer.kind_of_build, self.subject)
        workshop.build("statewalk", Subject(self.bug.twin))

    def run(self, workshop: Workshop, seeds: Seeds, core: int) -> None:
        out = emptied(self.folder)
        judge = Judge(workshop, self.bug, out / "judged", core)
        rival = next((it for it in self.bug.rivals if it.name == self.fuzzer.name), Rival(self.fuzzer.name))
        prefix = ["--prefix", str(judge.unfixed.folder / self.bug.prefix)] if self.bug.prefix else []
        options = [*self.bug.options, *prefix, *judge.against]
        launch = self.fuzzer.launch(workshop, self.subject, seeds, out, self.number, options, rival.limits)
        if rival.sanitizer:
            launch.variables |= sanitizer_variables(out, rival.sanitizer)
        if self.fuzzer.is_statewalk:
            watch = watch_campaign(out, judge)
        else:
            watch = watch_inputs(out, judge, rival.saves) if rival.saves else watch_reports(out, judge)
        build = workshop.build(self.fuzzer.kind_of_build, self.subject)
        start = fuzz(launch, build, out, core, self.seconds, lambda: watch.look() is not None)
        # What a fuzzer writes while it is stopping is too late.
        if (first := watch.look()) and first.time - start <= self.seconds:
            self.store("run", {"found": max(0.0, first.time - start), "as": first.reported_as})
        elif runs := self.fuzzer.count(out)[0]:
            self.store("run", {"found": None, "runs": runs})
        else:
            raise Failure(f"{self.fuzzer.name} made no run on {self.name}: see {out / 'log'}")
