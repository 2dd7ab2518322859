"""Passes HTTP on to a real server, and breaks one request."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Relay:
    """Runs `action` during the `count`-th request that holds `marker`, and then drops that connection.

    `moment` is "sending" (half of it has been passed on), "sent" (all has), or "answering" (the server is done).
    """

    def __init__(self, url, count, moment, action=lambda: None, marker=b"FORMAT%20ArrowStream"):
        self.upstream = ("127.0.0.1", urlsplit(url).port)
        self.count, self.moment, self.action, self.marker = count, moment, action, marker
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.tripped = False
        self.thread = threading.Thread(target=self.serve)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()

    def serve(self):
        while True:
            try:
                client, _ = self.listener.accept()
            except OSError:
                return
            # The action may have killed the server, and then the client's connection just closes.
            with client, client.makefile("rb") as stream, suppress(ConnectionRefusedError):
                server = socket.create_connection(self.upstream)
                with server:
                    self.relay(stream, client, server)

    def relay(self, stream, client, server):
        head = list(iter(lambda: stream.readline().rstrip(), b""))
        length = sum(int(line.split(b":")[1]) for line in head if line.lower().startswith(b"content-length:"))
        request = b"\r\n".join([*head, b"Connection: close", b"", stream.read(length)])
        self.count -= self.marker in request[: len(request) - length].replace(b"+", b"%20")
        moment = self.moment if self.count == 0 and not self.tripped else None
        server.sendall(request[: len(request) - length // 2] if moment == "sending" else request)
        answer = b"".join(iter(lambda: server.recv(65536), b"")) if moment in (None, "answering") else b""
        if moment is None:
            client.sendall(answer)
        else:
            self.tripped = True
            self.action()
