"""gdb runs this when statewalk opens it. What comes from a finding is in variables, and so stays text."""

import os

import gdb


def select_own_frame(location: str) -> None:
    """Leaves the frames of the sanitizer and of libc for the one at `location`, which is FILE:LINE."""
    frame = gdb.newest_frame()
    while frame is not None:
        place = frame.find_sal()
        if place.symtab and f"{os.path.basename(place.symtab.filename)}:{place.line}" == location:
            frame.select()
            break
        frame = frame.older()
    gdb.execute("frame")


def attach(processes: list[str], function: str) -> None:
    """Stops at the start of `function`, in whichever of the processes gets there."""
    for number, process in enumerate(processes, 1):
        if number > 1:
            gdb.execute("add-inferior", to_string=True)
            gdb.execute(f"inferior {number}", to_string=True)
        gdb.execute(f"attach {int(process)}", to_string=True)
    gdb.execute("set schedule-multiple on")
    gdb.execute("set breakpoint pending on")
    gdb.execute("handle SIGPIPE nostop noprint", to_string=True)
    gdb.Breakpoint(function=function, temporary=True)
    # ASan calls this before it writes a report.
    gdb.Breakpoint("__asan_on_error", internal=True)


if "STATEWALK_PROCESSES" in os.environ:
    attach(os.environ["STATEWALK_PROCESSES"].split(), os.environ["STATEWALK_FUNCTION"])
else:
    gdb.execute("backtrace 20")
    select_own_frame(os.path.basename(os.environ["STATEWALK_LOCATION"]))
