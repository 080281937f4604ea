"""Gives every fuzzer the same seeds, and turns the inputs of the others into conversations."""

import struct
from collections.abc import Iterator
from pathlib import Path

from .builds import Workshop
from .shell import emptied, run
from .subjects import Subject

# The limits of a conversation file.
MOST_STEPS = 10_000
MOST_BYTES = 15 << 20
LONGEST_MESSAGE = 1 << 20
ESCAPES = [chr(it) if 32 <= it < 127 and chr(it) not in '"\\' else f"\\x{it:02x}" for it in range(256)]


def peer_options(subject: Subject) -> list[str]:
    """The options that give statewalk a live client, if the subject has one."""
    return ["--peer", subject.client] if subject.client else []


class Seeds:
    """A subject's seeds: as they are, as sessions of one connection, and with each session in one stream."""

    def __init__(self, workshop: Workshop, subject: Subject, folder: Path) -> None:
        build = workshop.build("statewalk", subject)
        self.streams = emptied(folder) / "streams"
        self.conversations = build.folder / "seeds"
        self.options = peer_options(subject)
        if self.options:
            (folder / "input").write_text(subject.client_input)
            self.options += ["--peer-input", str(folder / "input"), "--keep-bytes"]
            self.conversations = folder / "recorded"
            record = ["record", "-o", str(self.conversations), *self.options[:-1]]
            run([workshop.statewalk, *record, "--", *build.command])
        # The others have one connection for each input.
        self.sessions = sessions = emptied(folder / "sessions")
        for file in self.conversations.iterdir():
            head, _, steps = file.read_text().partition("\n")
            for number, session in enumerate(steps.split("\nclose\nopen\n")):
                (sessions / f"{file.name}-{number}").write_text(f"{head}\n{session}\n")
        run([workshop.statewalk, "export", sessions, "-o", self.streams, "--format", "replayable"])
        for file in self.streams.iterdir():
            framed = [struct.pack(">H", len(it)) * subject.is_framed + it for it in messages(file)]
            file.write_bytes(b"".join(framed))
            if not subject.client:
                (sessions / file.stem).write_text(conversation([*map(send, framed)]))


def messages(replayable: Path) -> Iterator[bytes]:
    rest = replayable.read_bytes()
    while len(rest) >= 4:
        end = 4 + int.from_bytes(rest[:4], "little")
        yield rest[4:end]
        rest = rest[end:]


def as_conversations(streams: list[Path], is_continuous: bool) -> Iterator[str]:
    """What the netdriver does with each stream: in a conversation each, or in as few as can be."""
    steps: list[str] = []
    size = 0
    for file in streams:
        text = send(file.read_bytes())
        size += len(text) + 32
        if steps and (not is_continuous or len(steps) + 4 > MOST_STEPS or size > MOST_BYTES):
            yield conversation(steps)
            steps, size = [], len(text) + 32
        steps += ["open", text, "shutdown", "close"]
    if steps:
        yield conversation(steps)


def send(message: bytes) -> str:
    return 'send "' + "".join(ESCAPES[byte] for byte in message[:LONGEST_MESSAGE]) + '"'


def conversation(steps: list[str], version: int = 2) -> str:
    return "\n".join([f"statewalk conversation {version}", *steps, ""])
