"""A shelf with one exception that escapes, and one that it expects and logs."""

import socketserver
import traceback
from typing import Dict


class Handler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        shelf: Dict[bytes, int] = {}
        for line in self.rfile:
            verb, _, name = line.strip().partition(b" ")
            if verb == b"TAKE":
                shelf[name] -= 1
            elif verb == b"PUT":
                self.put(shelf, name)
            self.wfile.write(b"ok\n")

    def put(self, shelf: Dict[bytes, int], name: bytes) -> None:
        try:
            shelf[name] = len(name.decode())
        except UnicodeDecodeError:
            traceback.print_exc()


socketserver.TCPServer.allow_reuse_address = True
socketserver.TCPServer(("127.0.0.1", 7777), Handler).serve_forever()
