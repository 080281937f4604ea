"""Runs one fuzzer on one core, in namespaces from which a server can reach and change nothing."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from .builds import Build
from .fuzzers import Launch
from .shell import Failure, Word

POLL = 0.1
# How long a fuzzer may take to write its figures.
GRACE = 15
MOST_RESTARTS_A_SECOND = 20

# Takes the trial's folder and the subject's. Only the first and copies in memory can be written to.
# Every process ends with this shell, which is the first of its namespace.
ISOLATE = """
set -e
ip link set lo up
mount --bind "$1" "$1"
if [ -d "$2/home" ]; then
    cp -a "$2/home" "$1/home" && mount -t tmpfs -o size=64m none "$2/home" && cp -a "$1/home/." "$2/home"
fi
mount -t tmpfs -o mode=755 none /run
mount -t tmpfs none /dev/shm
for folder in / "$(stat -c %m "$2")"; do mount -o remount,bind,ro "$folder"; done
cd "$2"
shift 2
exec "$@"
"""


def fuzz(launch: Launch, build: Build, out: Path, core: int, seconds: float, is_done: Callable[[], bool]) -> float:
    """Returns the time of day at which it began."""
    namespaces = ["unshare", "-rnmpif", "--mount-proc", "--kill-child"]
    # The first process of a namespace gets only the signals that it handles, and reaps orphans.
    first = ["timeout", "--foreground", str(seconds + 2 * GRACE)]
    isolated: list[Word] = [*namespaces, "sh", "-c", ISOLATE, "sh", out, build.folder, *first, *launch.command]
    start = time.time()
    with (out / "log").open("ab") as log:
        for _ in range(int(seconds * MOST_RESTARTS_A_SECOND)):
            process = subprocess.Popen(
                ["taskset", "-c", str(core), *isolated],
                env={**os.environ, **launch.variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            try:
                while process.poll() is None and time.time() < start + seconds and not is_done():
                    time.sleep(POLL)
                has_ended = process.poll() is not None
                interrupt(process, launch.stop_file)
            finally:
                process.kill()
                process.wait()
            if not has_ended or is_done() or launch.stop_file and time.time() >= start + seconds:
                return start
            if not launch.stop_file:
                break
    raise Failure(f"the fuzzer ended before its time: see {out / 'log'}")


def interrupt(unshare: "subprocess.Popen[bytes]", stop_file: Path | None) -> None:
    if unshare.poll() is not None:
        return
    with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
        if stop_file:
            stop_file.write_text("stop")
        else:
            first = Path(f"/proc/{unshare.pid}/task/{unshare.pid}/children").read_text()
            os.kill(int(first), signal.SIGINT)
        unshare.wait(GRACE)
