"""What the benchmark must know of a long-fixed bug. The bugs themselves are in known_bugs.py."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .subjects import Subject


@dataclass(frozen=True)
class Check:
    """Tells one bug from others, with regular expressions in which `.` matches a line's end too."""

    # For statewalk's report, or for the sanitizer's with the functions of its first frames.
    report: str
    # For the conversation's messages, joined and still escaped as in its file.
    messages: str = ""

    def matches(self, report: str, conversation: str = "") -> bool:
        messages = "".join(re.findall(r'\bsend(?: \d+)? "((?:\\.|[^"\\])*)"', conversation))
        pairs = ((self.report, report), (self.messages, messages))
        return all(re.search(pattern, text, re.DOTALL | re.MULTILINE) for pattern, text in pairs)


@dataclass(frozen=True)
class Rival:
    name: str
    # For a bug that no sanitizer reports: options that set a limit on memory or time, ...
    limits: Mapping[str, str] = field(default_factory=dict)
    # ... and a pattern for the files of its trial's folder in which it saves inputs over that limit.
    saves: str = ""
    # For a bug that the sanitizer reports only on request: those options.
    sanitizer: str = ""


@dataclass(frozen=True)
class Bug:
    name: str
    program: str
    kind: str
    # The build that has it, and the recipe of one that does not.
    subject: Subject
    twin: str
    check: Check
    # The rivals that can see it, the best first, or else why none can.
    rivals: tuple[Rival, ...] = ()
    why_no_rival: str = ""
    # statewalk's options for both `run` and `replay`, such as a rule.
    options: tuple[str, ...] = ()
    # The file for `--prefix`, in the recipe's folder.
    prefix: str = ""
    # statewalk runs `--against` the twin.
    is_compared: bool = False
    # False if it was chosen after the last change to statewalk's search.
    is_tuned: bool = True

    def __post_init__(self) -> None:
        if bool(self.rivals) == bool(self.why_no_rival):
            raise ValueError(f"{self.name} needs either its rivals or a reason why it has none")
