#!/usr/bin/env python3
"""Replays a finding of statewalk. It needs only Python 3.8, and talks only to this machine.

Start the server and then run this; for a client, run this first. Or give the program's command
after `--`, and this starts it and says how it ended. Nothing is isolated.
"""

import argparse
import os
import re
import select
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from typing import Any, Dict, List, NamedTuple, Optional


class Place(NamedTuple):
    kind: str = ""
    host: str = ""
    port: int = 0
    path: bytes = b""


class Move(NamedTuple):
    """What to do, then how many bytes the program sends and how long it takes over that."""

    action: str
    connection: int = 0
    data: bytes = b""
    place: Place = Place()
    reply: int = 0
    seconds: float = 0
    after: bytes = b""


# ----
FINDING = b""
COMMAND: List[bytes] = []
INPUT: str = "sockets"
MOVES: List[Move] = []
# ----

# Seconds for the program to listen or dial, to reply, and to fail after the last move.
START_TIME, REPLY_TIME, END_TIME = 30, 2, 3


def shown(data: bytes) -> str:
    return repr(data[:200])[1:] + (f" and {len(data) - 200} bytes more" if len(data) > 200 else "")


def new_socket(place: Place) -> socket.socket:
    if place.kind == "unix":
        return socket.socket(socket.AF_UNIX)
    family = socket.AF_INET6 if ":" in place.host else socket.AF_INET
    return socket.socket(family, socket.SOCK_DGRAM if place.kind == "udp" else socket.SOCK_STREAM)


class Player:
    def __init__(self, port: Optional[int], pause: float, command: List[str]) -> None:
        self.port, self.pause, self.command = port, pause, command
        self.usual = next((move.place for move in MOVES if move.place.kind), Place())
        self.links: Dict[int, socket.socket] = {}
        self.ended: List[socket.socket] = []
        self.listeners: Dict[Place, socket.socket] = {}
        self.heard = b""
        self.replies: List[bytes] = []
        self.values: Dict[bytes, bytes] = {}
        self.program: Optional["subprocess.Popen[bytes]"] = None

    def address(self, place: Place) -> Any:
        if place.kind == "unix":
            return place.path
        return place.host, self.port if self.port and place == self.usual else place.port

    def start(self) -> None:
        for place in {move.place for move in MOVES if move.action == "accept"}:
            listener = self.listeners[place] = new_socket(place)
            listener.settimeout(START_TIME)
            if place.kind == "tcp":
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(self.address(place))
            if place.kind == "tcp":
                listener.listen()
            print("listening on %s port %d" % self.address(place))
        if INPUT == "inetd" and self.command:
            with socket.create_server(("127.0.0.1", 0)) as listener:
                self.links[0] = socket.create_connection(listener.getsockname())
                with listener.accept()[0] as far:
                    fd = far.fileno()
                    self.program = subprocess.Popen(self.command, stdin=fd, stdout=fd)
        elif INPUT == "inetd":
            self.connect(0, Place("tcp", "127.0.0.1", self.port or 0))
        elif self.command:
            if self.usual.kind in ("tcp", "udp") and self.usual not in self.listeners:
                # This fails if another program has the port, and would get the messages.
                with new_socket(self.usual) as probe:
                    if self.usual.kind == "tcp":
                        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                    probe.bind(self.address(self.usual))
            self.program = subprocess.Popen(self.command, stdin=subprocess.DEVNULL)

    def connect(self, connection: int, place: Place) -> None:
        end = time.monotonic() + (START_TIME if self.program else 0)
        while True:
            link = new_socket(place)
            link.settimeout(START_TIME)
            try:
                link.connect(self.address(place))
                break
            except OSError:
                link.close()
                if time.monotonic() > end or self.program and self.program.poll():
                    raise
                time.sleep(0.05)
        if place.kind == "tcp":
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.links[connection] = link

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

    def send(self, connection: int, data: bytes) -> None:
        link = self.links[connection]
        if link.type != socket.SOCK_DGRAM:
            link.sendall(data)
            return
        # Only a refusal shows that a server which was just started has yet to bind its port.
        end = time.monotonic() + (START_TIME if self.program and not self.heard else 0)
        while True:
            link.send(data[:65507])
            time.sleep(self.pause)
            refused = link.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            if not refused or time.monotonic() > end or self.program and self.program.poll():
                return

    def make(self, move: Move) -> None:
        if move.action == "start":
            self.start()
        elif move.action == "connect":
            self.connect(move.connection, move.place)
        elif move.action == "connect to new":
            self.connect(move.connection, self.announced(move.place))
        elif move.action == "accept" and move.place.kind == "udp":
            link = self.links[move.connection] = self.listeners[move.place].dup()
            link.connect(link.recvfrom(1, socket.MSG_PEEK)[1])
        elif move.action == "accept":
            self.links[move.connection] = self.listeners[move.place].accept()[0]
            self.links[move.connection].settimeout(START_TIME)
        elif move.action == "send":
            data = self.resolve(move.data)
            print(">", shown(data))
            self.send(move.connection, data)
        elif move.action == "refer":
            self.refer(move.data, move.after)
        elif move.action == "shutdown":
            self.links[move.connection].shutdown(socket.SHUT_WR)
        elif move.action == "close":
            self.links.pop(move.connection).close()

    def listen(self, move: Move) -> None:
        """Takes the reply, and leaves the program time to come back for more."""
        began, reply = time.monotonic(), b""
        slept = move.seconds if move.action == "wait" else min(move.seconds, 20)
        least = slept if move.action == "wait" or not move.reply else 0
        while True:
            allowed = slept + REPLY_TIME if len(reply) < move.reply else least
            links = [link for link in self.links.values() if link not in self.ended]
            ready = select.select(links, [], [], self.pause)[0]
            for link in ready:
                try:
                    data = link.recv(65536)
                except OSError:
                    data = b""
                if not data and link.type != socket.SOCK_DGRAM:
                    self.ended.append(link)
                reply += data
            late = time.monotonic() - began - allowed
            if late > (REPLY_TIME if ready else 0):
                break
        if reply:
            print("<", shown(reply))
            ends = reply[:1024] + reply[1024:][-1024:]
            self.replies = self.replies[-7:] + [ends]
            self.heard = (self.heard + reply)[-65536:]

    def play(self) -> None:
        for move in MOVES:
            try:
                self.make(move)
            except (OSError, KeyError) as error:
                if not self.links and not self.ended:
                    raise
                print(f"cannot {move.action} on connection {move.connection}: {error}")
            self.listen(move)

    def outcome(self) -> int:
        if not self.program:
            print("done; see what the program has printed")
            return 0
        try:
            status = self.program.wait(END_TIME)
        except subprocess.TimeoutExpired:
            print("the program is still running; it may hang, or a child of it may have failed")
            return 0
        print(f"the program ended with status {status}")
        return int(status != 0)


def call(command: List[str]) -> int:
    """A libFuzzer harness makes one call for each file that it is given."""
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for number, move in enumerate(move for move in MOVES if move.action == "call"):
            files.append(os.path.join(folder, str(number)))
            with open(files[-1], "wb") as file:
                file.write(move.data)
        return int(subprocess.call(command + files) != 0)


def main() -> int:
    recorded = shlex.join(os.fsdecode(word) for word in COMMAND)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, help="the program's port, if it is not as recorded")
    parser.add_argument("--pause", type=float, default=0.05, help="seconds between messages")
    parser.add_argument("command", nargs="*", help="the program to start, and its arguments")
    options = parser.parse_args()
    print("finding:", shown(FINDING))
    print("found with:", ascii(recorded), flush=True)
    if INPUT == "flights":
        parser.error("this harness has no socket: its buffers get the data in MOVES, in order; "
                     "use `statewalk replay --native`")
    if not options.command and (INPUT == "function" or INPUT == "inetd" and not options.port):
        parser.error("this program has no socket of its own; give its command after --")
    player = Player(options.port, options.pause, options.command)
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
            player.program.kill()
            player.program.wait()


if __name__ == "__main__":
    sys.exit(main())
