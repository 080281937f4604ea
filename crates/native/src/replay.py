#!/usr/bin/env python3
"""Replays a finding of statewalk. It needs only Python 3.8, and talks only to this machine.

Start the server and then run this; for a client, run this first. Or give the program's command
after `--`, and this starts it and says how it ended. Nothing is isolated.
"""

import argparse
import base64
import contextlib
import fcntl
import functools
import glob
import ipaddress
import os
import re
import resource
import select
import shlex
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple


class Place(NamedTuple):
    kind: str = ""
    host: str = ""
    port: int = 0
    path: bytes = b""


class Move(NamedTuple):
    """What to do, and what the program did in response under statewalk.

    It sent `reply` bytes and slept for `seconds`, of which `seconds_after` followed the reply.
    With `alarm`, a timer that sends a signal was running. With `together`, the move is to arrive
    with the next. `amount` is the bytes that a stall still reads, how often a fill was sent, or the
    number of a signal.
    With `follows`, a datagram goes to the port from which its connection was last answered.
    `source` is the address and port that a client came from, and `path` that of a file or folder.
    `round` counts the times that moves are repeated.
    """

    action: str
    connection: int = 0
    data: bytes = b""
    place: Place = Place()
    reply: int = 0
    seconds: float = 0
    after: bytes = b""
    seconds_after: float = 0
    alarm: bool = False
    together: bool = False
    amount: int = 0
    follows: bool = False
    source: Tuple[str, int] = ("", 0)
    path: bytes = b""
    round: int = 0


def rounds(first: int, last: int, counter: bytes, moves: List[Move]) -> List[Move]:
    """`moves` for each round from `first` to `last`, with its number in place of `counter`."""
    def filled(data: bytes, number: int) -> bytes:
        size = len(counter)
        if re.fullmatch(rb"[!-~]+", counter):
            return data.replace(counter, b"%0*d" % (size, number % 10 ** size))
        return data.replace(counter, (number % 256 ** size).to_bytes(size, "big"))
    return [move._replace(round=number, data=filled(move.data, number)
                          if move.action in ("send", "call") else move.data)
            for number in range(first, last + 1) for move in moves]


# ----
FINDING = b""
SETTINGS = b""
COMMAND: List[bytes] = []
INPUT: str = "sockets"
MOVES: List[Move] = []
# ----

# Seconds for the program to listen or dial, to reply, and to fail after the last move.
START_TIME, REPLY_TIME, END_TIME = 30, 2, 3
# The moves that the program does not notice.
SILENT = ("refer", "file", "folder", "detach")
# Moves that are repeated get this part of the usual pause.
ROUND_PAUSE = 0.01
# The descriptors that the program may have unless it asks for more, as under statewalk.
USUAL_LIMIT = 1024
# The waiting system calls of x86-64 Linux: read, readv, pause, accept, recvfrom, recvmsg, wait4,
# sigsuspend, waitid and accept4 have no timeout. Of select, futex, pselect and ppoll, the argument
# with this index points to one. Of poll and the epoll calls, it is one unless it is negative.
ENDLESS_CALLS = {0, 19, 34, 43, 45, 47, 61, 130, 247, 288}
TIMEOUT_POINTERS, TIMEOUT_NUMBERS = {23: 4, 202: 3, 270: 4, 271: 2}, {7: 2, 232: 3, 281: 3}


def shown(data: bytes) -> str:
    return repr(data[:200])[1:] + (f" and {len(data) - 200} bytes more" if len(data) > 200 else "")


def text_of(path: str) -> str:
    """A file in /proc, which is empty if its process has ended or the system has no such file."""
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        return file.read()
    return ""


def connect_unix(path: bytes) -> socket.socket:
    """Of the three types, only that of the program's socket connects."""
    for kind in socket.SOCK_STREAM, socket.SOCK_SEQPACKET, socket.SOCK_DGRAM:
        link = socket.socket(socket.AF_UNIX, kind)
        link.settimeout(START_TIME)
        if kind == socket.SOCK_DGRAM:
            link.bind(b"")
        if not link.connect_ex(path):
            return link
        link.close()
    raise ConnectionRefusedError(f"nothing listens on {shown(path)}")


def come_from(link: socket.socket, source: Tuple[str, int]) -> None:
    host, port = source
    if host and not ipaddress.ip_address(host).is_loopback:
        host = ""
    if host or port:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        link.bind((host or ("::1" if link.family == socket.AF_INET6 else "127.0.0.1"), port))


def new_socket(place: Place, will_stall: bool = False) -> socket.socket:
    if place.kind == "unix":
        return socket.socket(socket.AF_UNIX)
    family = socket.AF_INET6 if ":" in place.host else socket.AF_INET
    kind = socket.SOCK_DGRAM if place.kind == "udp" else socket.SOCK_STREAM
    new = socket.socket(family, kind, socket.IPPROTO_SCTP if place.kind == "sctp" else 0)
    if will_stall and place.kind == "tcp":
        # A client on Ethernet with the smallest buffer. On loopback it would take megabytes.
        new.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        new.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1460)
    return new


@functools.lru_cache(maxsize=None)
def stalls(connection: int) -> bool:
    return any(move.action == "stall" and move.connection == connection for move in MOVES)


def queued(link: socket.socket, request: int) -> int:
    return int(struct.unpack("i", fcntl.ioctl(link, request, bytes(4)))[0])


def far_queues(link: socket.socket) -> Optional[Tuple[int, int]]:
    """The bytes that the program holds for `link`, and those from it that it has not read."""
    with contextlib.suppress(OSError):
        if link.family == socket.AF_UNIX:
            return 0, queued(link, termios.TIOCOUTQ)
        if link.type == socket.SOCK_DGRAM:
            return 0, 0
        ports = link.getpeername()[1], link.getsockname()[1]
        line = r":%04X \w+:%04X \w\w (\w+):(\w+)" % ports
        found = re.search(line, text_of("/proc/net/tcp") + text_of("/proc/net/tcp6"))
        if found:
            return int(found[1], 16), int(found[2], 16)
    return None


def waits_endlessly(thread: str) -> bool:
    """Whether the thread with this folder in /proc is in a call that no timeout ends."""
    words = text_of(thread + "/syscall").split()
    if len(words) < 7:
        return False
    call, arguments = int(words[0]), [int(word, 16) for word in words[1:]]
    if call in TIMEOUT_POINTERS:
        return arguments[TIMEOUT_POINTERS[call]] == 0
    if call in TIMEOUT_NUMBERS:
        return arguments[TIMEOUT_NUMBERS[call]] & 1 << 31 != 0
    return call in ENDLESS_CALLS


def allow_descriptors(count: int) -> None:
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (count, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


class Program:
    """The program under test. It gets no descriptor of the caller's, and no terminal."""

    def __init__(self, command: List[str], connection: Optional[socket.socket] = None) -> None:
        self.output, printed = os.pipe()
        fd = connection.fileno() if connection else None
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        allow_descriptors(min(USUAL_LIMIT, most))
        self.process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL if fd is None else fd,
            stdout=printed if fd is None else fd, stderr=printed,
            close_fds=True, start_new_session=True)
        allow_descriptors(most)
        os.close(printed)
        self.relay = threading.Thread(target=self.copy_output, daemon=True)
        self.relay.start()

    def copy_output(self) -> None:
        with contextlib.suppress(OSError):
            while data := os.read(self.output, 65536):
                while data:
                    data = data[os.write(2, data):]

    def has_failed(self) -> bool:
        return bool(self.process.poll())

    def may_wake(self) -> bool:
        """False if it is sure that only input can wake the program."""
        threads = []
        for folder in glob.glob("/proc/[0-9]*"):
            if text_of(folder + "/stat").rpartition(")")[2].split()[3:4] == [str(self.process.pid)]:
                if any("it_value" in text_of(fd) for fd in glob.glob(folder + "/fdinfo/*")):
                    return True
                threads += glob.glob(folder + "/task/*")
        # A daemon has left the session, and is not seen.
        return not threads or not all(map(waits_endlessly, threads))

    def send_signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self.process.pid, number)

    def end(self) -> None:
        self.send_signal(signal.SIGKILL)
        self.process.wait()
        self.relay.join(1)


class Player:
    def __init__(self, port: Optional[int], pause: float, command: List[str], folder: str) -> None:
        self.port, self.pause, self.command = port, pause, command
        self.folder = os.path.realpath(os.fsencode(folder))
        self.usual = next((move.place for move in MOVES if move.place.kind), Place())
        self.links: Dict[int, socket.socket] = {}
        self.ended: Set[socket.socket] = set()
        # The connections that are open and have no number, by descriptor. They may be thousands.
        self.detached: Dict[int, socket.socket] = {}
        self.waits = select.poll()
        self.is_quiet = False
        self.listeners: Dict[Place, socket.socket] = {}
        # For each stalled connection, the bytes that are still to be read.
        self.room: Dict[socket.socket, int] = {}
        # For each UDP socket that must hear other ports too: where it sends first, and who answered.
        self.first_peer: Dict[socket.socket, Any] = {}
        self.answerer: Dict[socket.socket, Any] = {}
        self.reply = self.heard = b""
        self.replies: List[bytes] = []
        self.values: Dict[bytes, bytes] = {}
        # The seconds that the program may still sleep, and that have not been waited for.
        self.sleep = 0.0
        self.program: Optional[Program] = None
        self.created: List[bytes] = []

    def has_failed(self) -> bool:
        return self.program is not None and self.program.has_failed()

    def show(self, mark: str, data: bytes) -> None:
        if not self.is_quiet:
            print(mark, shown(data))

    def may_wake(self, move: Move) -> bool:
        return move.alarm or self.program is None or self.program.may_wake()

    def deadline(self) -> float:
        """By when a program that this has started must listen."""
        return time.monotonic() + (START_TIME + self.sleep if self.program else 0)

    def address(self, place: Place) -> Any:
        if place.kind == "unix":
            return place.path
        return place.host, self.port if self.port and place == self.usual else place.port

    def start(self) -> None:
        accepts = [move for move in MOVES if move.action == "accept"]
        for place in {move.place for move in accepts}:
            will_stall = any(stalls(move.connection) for move in accepts if move.place == place)
            listener = self.listeners[place] = new_socket(place, will_stall)
            if place.kind != "udp":
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            if place.kind == "unix" and place.path[:1] != b"\0":
                self.require_writable(place.path)
                self.create(os.path.dirname(place.path), None)
            listener.bind(self.address(place))
            self.created += [place.path] if place.path[:1] not in b"\0" else []
            if place.kind != "udp":
                listener.listen()
            print("listening on", shown(place.path) if place.path else "%s port %d" % self.address(place))
        if INPUT == "inetd" and self.command:
            with socket.create_server(("127.0.0.1", 0)) as listener:
                self.links[0] = new_socket(Place("tcp"), stalls(0))
                self.links[0].connect(listener.getsockname())
                with listener.accept()[0] as far:
                    self.program = Program(self.command, far)
        elif INPUT == "inetd":
            self.connect(0, Place("tcp", "127.0.0.1", self.port or 0))
        elif self.command:
            if self.usual.kind in ("tcp", "udp") and self.usual not in self.listeners:
                # This fails if another program has the port, and would get the messages.
                with new_socket(self.usual) as probe:
                    if self.usual.kind == "tcp":
                        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                    probe.bind(self.address(self.usual))
            self.program = Program(self.command)

    def connect(self, connection: int, place: Place, source: Tuple[str, int] = ("", 0)) -> None:
        end = self.deadline()
        if source[0] and not ipaddress.ip_address(source[0]).is_loopback:
            print(f"this client came from {source[0]}, and here it is on loopback; "
                  "`statewalk replay --native` gives it that address")
        if place.kind == "udp" and any(it.follows and it.connection == connection for it in MOVES):
            link = self.links[connection] = new_socket(place)
            come_from(link, source)
            self.first_peer[link] = self.address(place)
            bound = r"\d: \w+:%04X " % self.first_peer[link][1]
            while time.monotonic() < end and not self.has_failed():
                if re.search(bound, text_of("/proc/net/udp") + text_of("/proc/net/udp6")):
                    break
                time.sleep(0.05)
            return
        while True:
            try:
                self.links[connection] = self.dial(connection, place, source)
                return
            except OSError:
                if time.monotonic() > end or self.has_failed():
                    raise
                time.sleep(0.05)

    def dial(self, connection: int, place: Place, source: Tuple[str, int]) -> socket.socket:
        if place.kind == "unix":
            return connect_unix(place.path)
        with new_socket(place, stalls(connection)) as link:
            come_from(link, source)
            link.settimeout(START_TIME)
            link.connect(self.address(place))
            if place.kind == "tcp":
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return link.dup()

    def require_writable(self, path: bytes) -> None:
        if os.path.commonpath([self.folder, os.path.realpath(path)]) != self.folder:
            sys.stderr.write(f"cannot replay: it needs {shown(path)}, which is outside "
                             f"{shown(self.folder)}; allow a folder above it with --write-in\n")
            sys.exit(2)

    def create(self, path: bytes, contents: Optional[bytes]) -> None:
        """Adds a file or folder until the end of the replay. Nothing that exists is touched."""
        if not path or os.path.lexists(path):
            return
        self.require_writable(path)
        self.create(os.path.dirname(path.rstrip(b"/")), None)
        print("creating", shown(path))
        if contents is None:
            os.mkdir(path)
        else:
            with open(path, "xb") as file:
                file.write(contents)
        self.created.append(path)

    def remove_created(self) -> None:
        for path in reversed(self.created):
            with contextlib.suppress(OSError):
                (os.rmdir if os.path.isdir(path) else os.unlink)(path)

    def announced(self, place: Place) -> Place:
        """The port of a data connection, if a reply has named it as FTP does."""
        found = re.findall(rb"\(\|\|\|(\d{1,5})\|\)|(?:\d+,){4}(\d{1,3}),(\d{1,3})", self.heard)
        if not found:
            return place
        whole, high, low = found[-1]
        return place._replace(port=(int(whole) if whole else int(high) * 256 + int(low)) % 65536)

    def refer(self, name: bytes, after: bytes) -> None:
        """Has `name` stand, in later messages, for what followed `after` in the latest reply."""
        is_text = re.fullmatch(rb"[!-~]+", name)
        shape = b"[0-9A-Za-z%s]{1,256}" % re.escape(name) if is_text else b".{%d}" % len(name)
        for reply in reversed(self.replies):
            at = reply.rfind(after) if after else 0
            value = re.match(shape, reply[at + len(after):], re.DOTALL)
            if at >= 0 and value:
                self.values[name] = value[0]
                return

    def resolve(self, data: bytes) -> bytes:
        names = b"|".join(map(re.escape, reversed(list(self.values))))
        return re.sub(names, lambda name: self.values[name[0]], data) if names else data

    def send(self, connection: int, data: bytes, follows: bool = False) -> None:
        link = self.links[connection]
        if link in self.first_peer:
            first = self.first_peer[link]
            link.sendto(data[:65507], self.answerer.get(link, first) if follows else first)
            return
        if link.type != socket.SOCK_DGRAM:
            link.sendall(data)
            return
        # Only a refusal shows that a server which was just started has yet to bind its port.
        end = 0 if self.heard else self.deadline()
        while True:
            link.send(data[:65507])
            time.sleep(self.pause)
            refused = link.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            if not refused or time.monotonic() > end or self.has_failed():
                return

    def accept(self, connection: int, place: Place) -> None:
        listener = self.listeners[place]
        listener.settimeout(START_TIME + self.sleep)
        if place.kind == "udp":
            link = self.links[connection] = listener.dup()
            link.connect(link.recvfrom(1, socket.MSG_PEEK)[1])
        else:
            self.links[connection] = listener.accept()[0]
            self.links[connection].settimeout(START_TIME)
        self.sleep = 0

    def fill(self, connection: int, data: bytes, times: int) -> None:
        """Sends `data` for as long as the replies to stalled connections pile up."""
        def backlog() -> List[object]:
            return [(room, queued(link, termios.FIONREAD), (far_queues(link) or [0])[0])
                    for link, room in self.room.items()]

        # Looking at the backlog takes milliseconds, and small replies take thousands of messages.
        batch, sent, unchanged = 1 + times // 100, 0, 0
        # A late acknowledgement can hide one reply. Linux may have enlarged the send buffer.
        while unchanged < (2 if sent < times else 1) and sent < 8 * times and not self.has_failed():
            before = backlog()
            for _ in range(batch):
                self.send(connection, data)
                self.receive(0.001)
            end = time.monotonic() + 4 * self.pause
            while (is_same := backlog() == before) and time.monotonic() < end:
                self.receive(0.001)
            sent, unchanged = sent + batch, unchanged + 1 if is_same else 0
        print(f"  sent {sent} times")

    def close(self, link: socket.socket) -> None:
        if self.room.pop(link, None) == 0:
            # A client that has stopped reading resets the connection.
            link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        link.close()

    def make(self, move: Move) -> None:
        if move.action == "start":
            self.start()
        elif move.action == "connect":
            self.connect(move.connection, move.place, move.source)
        elif move.action == "connect to new":
            self.connect(move.connection, self.announced(move.place), move.source)
        elif move.action == "accept":
            self.accept(move.connection, move.place)
        elif move.action in ("send", "fill"):
            data = self.resolve(move.data)
            self.show(">", data)
            if move.action == "fill" and not move.together:
                self.fill(move.connection, data, move.amount)
            else:
                self.send(move.connection, data, move.follows)
        elif move.action == "refer":
            self.refer(move.data, move.after)
        elif move.action in ("file", "folder"):
            self.create(move.path, move.data if move.action == "file" else None)
        elif move.action == "stall":
            self.room[self.links[move.connection]] = move.amount
        elif move.action == "resume":
            del self.room[self.links[move.connection]]
        elif move.action == "wait":
            end = time.monotonic() + move.seconds
            while (left := end - time.monotonic()) > 0 and not self.has_failed():
                self.receive(min(left, self.pause))
        elif move.action == "signal" and self.program:
            self.program.process.send_signal(move.amount)
        elif move.action == "signal":
            print(f"send the program {signal.Signals(move.amount).name}, and press Enter", flush=True)
            sys.stdin.readline()
        elif move.action == "shutdown":
            self.links[move.connection].shutdown(socket.SHUT_WR)
        elif move.action == "close":
            self.close(self.links.pop(move.connection))
        elif move.action == "detach":
            link = self.links.pop(move.connection)
            self.detached[link.fileno()] = link
            if link not in self.ended and link not in self.room:
                self.waits.register(link, select.POLLIN)
        elif move.action == "close detached":
            for link in self.detached.values():
                self.close(link)
            self.detached, self.waits = {}, select.poll()

    def receive(self, seconds: float) -> bool:
        """Adds to the reply what comes within `seconds`. Says whether anything did."""
        links = [it for it in self.links.values() if it not in self.ended and self.room.get(it, 1)]
        # `select` takes no descriptor past 1,023.
        known = {link.fileno(): link for link in links}
        for fd in known:
            self.waits.register(fd, select.POLLIN)
        ready = [known.get(fd) or self.detached[fd] for fd, _ in self.waits.poll(seconds * 1000)]
        for fd in known:
            self.waits.unregister(fd)
        for link in ready:
            try:
                data, self.answerer[link] = link.recvfrom(min(self.room.get(link, 65536), 65536))
            except OSError:
                data = b""
            if not data and link.type != socket.SOCK_DGRAM:
                self.ended.add(link)
                if link.fileno() in self.detached:
                    self.waits.unregister(link)
            if link in self.room:
                self.room[link] -= len(data)
            self.reply += data
        return bool(ready)

    def listen(self, move: Move, following: Move) -> None:
        """Takes the reply, and leaves the program time to come back for more.

        The program may not sleep as it did under statewalk. So a reply or a hang-up ends the wait
        for a sleep, and a message that can queue behind the sleep is sent without waiting.
        """
        link = self.links.get(move.connection)
        own_sleep = 0 if move.action == "wait" else move.seconds
        heard_at = time.monotonic()
        awake_at, is_answered = heard_at + self.sleep + own_sleep, False
        can_queue = following.action in ("send", "fill") and following.connection == move.connection
        while not self.has_failed():
            had, is_busy = len(self.reply), self.receive(self.pause)
            now, is_owed = time.monotonic(), len(self.reply) < move.reply
            if link and move.round and move.action == "send" and not move.reply:
                # With so short a pause, the next message could join one that is still unread.
                is_owed = (far_queues(link) or (0, 0))[1] > 0
            if had < min(len(self.reply), move.reply):
                heard_at = now
            if move.reply and not is_owed and not is_answered:
                awake_at, is_answered = min(awake_at, now + move.seconds_after), True
            if link in self.ended or now < awake_at and not self.may_wake(move):
                awake_at = now
            if now < awake_at:
                queues = far_queues(link) if link and can_queue else None
                if not queues or queues[1] or is_owed and not self.reply:
                    heard_at = now
                    continue
            # A stream without end is cut off after the same time as a reply that is too short.
            if (not is_busy or move.round and move.reply) and not is_owed or now > heard_at + REPLY_TIME:
                break
        self.sleep = min(max(awake_at - time.monotonic(), 0), own_sleep)

    def note_reply(self) -> None:
        reply, self.reply = self.reply, b""
        if reply:
            self.show("<", reply)
            ends = reply[:1024] + reply[1024:][-1024:]
            self.replies = self.replies[-7:] + [ends]
            self.heard = (self.heard + reply)[-65536:]

    def make_together(self, moves: List[Move]) -> None:
        """Messages on one stream go in one write. A program that this started is stopped too."""
        stopped = self.program if len(moves) > 1 else None
        if stopped:
            stopped.send_signal(signal.SIGSTOP)
            time.sleep(self.pause)
        while moves:
            move = moves.pop(0)
            link = self.links.get(move.connection)
            is_stream = link is not None and link.type == socket.SOCK_STREAM and not link.proto
            while is_stream and moves and moves[0][:2] == move[:2] == ("send", move.connection):
                move = move._replace(data=move.data + moves.pop(0).data)
            if stopped and not moves and (move.action == "fill" or move.action == "wait"):
                stopped.send_signal(signal.SIGCONT)
            try:
                self.make(move)
            except (OSError, KeyError) as error:
                if not self.links and not self.ended and not move.round > 1:
                    raise
                print(f"cannot {move.action} on connection {move.connection}: {error}")
        if stopped:
            stopped.send_signal(signal.SIGCONT)

    def play(self) -> None:
        held: List[Move] = []
        owed, pause, shown_round = 0, self.pause, 0
        for move, following in zip(MOVES, MOVES[1:] + [Move("end")]):
            if move.round and self.has_failed():
                break
            self.pause = pause * ROUND_PAUSE if move.round and following.round else pause
            self.is_quiet = move.round > 1
            if move.round != shown_round and (move.round < 2 or move.round % 500 == 0):
                print(f"round {move.round}" if move.round else f"{shown_round} rounds are over")
            shown_round = move.round
            held.append(move)
            is_held = move.together or move.action in SILENT and len(held) > 1
            if is_held and following.action != "end":
                continue
            self.make_together(held)
            held = []
            if move.action == "start" and INPUT == "sockets":
                # Start-up is over when the program listens or dials.
                self.sleep = move.seconds
            elif following.action == "accept" and move.action not in SILENT:
                # The reply may be for that dial, and the program does not wait long for an answer.
                owed += move.reply
                self.sleep += move.seconds
            elif move.action not in SILENT:
                self.listen(move._replace(reply=move.reply + owed), following)
                owed = 0
                self.note_reply()

    def outcome(self) -> int:
        if not self.program:
            print("done; see what the program has printed")
            return 0
        try:
            status = self.program.process.wait(END_TIME)
        except subprocess.TimeoutExpired:
            print("the program is still running; it may hang, or a child of it may have failed")
            return 0
        print(f"the program ended with status {status}")
        return int(status != 0)


def argument(name: str, command: List[str]) -> Optional[str]:
    """The value that the program's command gives the option `name`, or has at that position."""
    for index, word in enumerate(command):
        if name == str(index):
            return word
        if word == name and index + 1 < len(command):
            return command[index + 1]
        if word.startswith(name + "=") or len(name) == 2 and word.startswith(name):
            return word[len(name):].replace("=", "", len(name) > 2)
    return None


def encoded(value: bytes, form: str) -> bytes:
    """`base64.N` is the characters that hold `value` alone, where it follows N odd bytes."""
    if not form.startswith("base64."):
        return value.hex().encode() if form else value
    before = int(form[-1])
    return base64.b64encode(bytes(before) + value)[(before * 8 + 5) // 6:(before + len(value)) * 8 // 6]


def revealed(data: bytes, command: List[str]) -> bytes:
    """Puts the value of a variable or an argument of the program in place of each reference."""
    def value(found: "re.Match[bytes]") -> bytes:
        source, name, form, first, last = (os.fsdecode(part or b"") for part in found.groups())
        variable = name if source == "env" else "ARG_" + re.sub(r"\W", "_", name.strip("-")).upper()
        given = argument(name, command) if source == "arg" else None
        given = os.environ.get(variable, given)
        if given is None:
            print(f"a message holds a secret; set {variable} to the value that the program has")
            return b"x" * (int(last) - int(first or 0))
        whole = encoded(os.fsencode(given), form)
        return whole[int(first):int(last)] if first else whole
    reference = rb"\$\{statewalk:(\w+):([-\w.+]+)(?:/([\w.]+))?:(?:(\d+)\.\.)?(\d+)\}"
    return re.sub(reference, value, data)


def call(command: List[str]) -> int:
    """A libFuzzer harness makes one call for each file that it is given."""
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for number, move in enumerate(move for move in MOVES if move.action == "call"):
            files.append(os.path.join(folder, str(number)))
            with open(files[-1], "wb") as file:
                file.write(move.data)
        program = Program(command + files)
        try:
            return int(program.process.wait() != 0)
        finally:
            program.end()


def main() -> int:
    recorded = shlex.join(os.fsdecode(word) for word in COMMAND)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, help="the program's port, if it is not as recorded")
    parser.add_argument("--pause", type=float, default=0.05, help="seconds between messages")
    parser.add_argument("--write-in", default=".", metavar="FOLDER",
                        help="where files and sockets may be added for the replay (default: here)")
    parser.add_argument("command", nargs="*", help="the program to start, and its arguments")
    options = parser.parse_args()
    print("finding:", shown(FINDING))
    for line in SETTINGS.splitlines():
        print(re.sub(rb"[^ -~]", b"?", line).decode())
    print("found with:", ascii(recorded), flush=True)
    if INPUT == "flights":
        parser.error("this harness has no socket: its buffers get the data in MOVES, in order; "
                     "use `statewalk replay --native`")
    if not options.command and (INPUT == "function" or INPUT == "inetd" and not options.port):
        parser.error("this program has no socket of its own; give its command after --")
    MOVES[:] = [move._replace(data=revealed(move.data, options.command),
                              after=revealed(move.after, options.command),
                              path=revealed(move.path, options.command),
                              place=move.place._replace(
                                  path=revealed(move.place.path, options.command)))
                for move in MOVES]
    # The program has a session of its own, so it ends only if this lives to end it.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    allow_descriptors(resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    player = Player(options.port, options.pause, options.command, options.write_in)
    try:
        if INPUT == "function":
            return call(options.command)
        player.play()
        return player.outcome()
    except (OSError, OverflowError, ValueError) as error:
        print(f"cannot replay: {error}; check the program and its port", file=sys.stderr)
        return 2
    finally:
        if player.program:
            player.program.end()
        player.remove_created()


if __name__ == "__main__":
    sys.exit(main())
