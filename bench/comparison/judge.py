"""Decides whether a conversation shows a known bug, by playing it on both of the bug's builds."""

import shlex
import subprocess
from pathlib import Path

from .bug import Bug
from .builds import Build, Workshop
from .inputs import peer_options
from .subjects import Subject

REPLAY_SECONDS = 60


class Judge:
    """Keeps each conversation that it is asked about, and both replays, in `folder`."""

    def __init__(self, workshop: Workshop, bug: Bug, folder: Path, core: int) -> None:
        self.statewalk, self.bug, self.folder, self.core = workshop.statewalk, bug, folder, core
        self.unfixed = workshop.build("statewalk", bug.subject)
        self.twin = workshop.build("statewalk", Subject(bug.twin))
        self.against = ["--against", shlex.join(self.twin.command)] if bug.is_compared else []
        self.verdicts: dict[str, bool] = {}

    def shows_bug(self, conversation: str) -> bool:
        if conversation not in self.verdicts:
            self.folder.mkdir(exist_ok=True)
            file = self.folder / str(len(self.verdicts) + 1)
            file.write_text(conversation)
            # Without the first replay, the twin would be clean of whatever does not replay at all.
            is_shown = self.bug.check.matches(self.replay(file, self.unfixed, self.against), conversation)
            self.verdicts[conversation] = is_shown and self.replay(file, self.twin, []).endswith("\nno finding\n")
        return self.verdicts[conversation]

    def replay(self, file: Path, build: Build, against: list[str]) -> str:
        """The transcript and the report. The exit status would not tell a lead from nothing."""
        options = [*build.options, *peer_options(self.bug.subject), *self.bug.options, *against]
        bounded = ["taskset", "-c", str(self.core), "timeout", "--kill-after=5", str(REPLAY_SECONDS)]
        ended = subprocess.run(
            [*bounded, str(self.statewalk), "replay", str(file), *options, "--", *build.command],
            cwd=build.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        file.with_name(f"{file.name}-on-{build.folder.name}").write_text(ended.stdout + ended.stderr)
        return ended.stdout
