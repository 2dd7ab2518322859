"""Passes HTTP on to a real server, and breaks one request."""

import itertools
import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

INSERT = b"FORMAT%20ArrowStream"


def reply(status, text):
    return f"HTTP/1.1 {status} Any\r\nContent-Length: {len(text)}\r\nConnection: close\r\n\r\n{text}".encode()


class Relay:
    """Runs `action` during the `count`-th request that holds `marker`, and then drops that connection.

    `moment` is "sending" (half of it has been passed on), "sent" (all has), or "answering" (the server is done). With
    `answer`, that many requests in a row get it, in place of the server's; at the moment "instead" the server never
    sees them. At the moment "delayed" the server's answer is passed on after `action`.
    """

    def __init__(self, url, count, moment, action=lambda: None, marker=INSERT, answer=b"", times=1):
        self.upstream = ("127.0.0.1", urlsplit(url).port)
        self.count, self.moment, self.action, self.marker = count, moment, action, marker
        self.answer, self.times = answer, times
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.tripped, self.seen, self.abandoned = False, 0, []
        self.thread = threading.Thread(target=self.serve)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()

    def deliver_late(self):
        """Passes on the request that the server never saw."""
        with socket.create_connection(self.upstream) as server:
            server.sendall(self.withheld)
            assert drain(server).startswith(b"HTTP/1.1 200")

    def wait_for_server(self):
        """Until it is done with a request whose client has gone."""
        for server in self.abandoned:
            with server, suppress(OSError):
                drain(server)

    def serve(self):
        while True:
            try:
                client, _ = self.listener.accept()
            except OSError:
                return
            # The action may have killed either side, and then the client's connection just closes.
            with client, client.makefile("rb") as stream, suppress(ConnectionError):
                self.relay(stream, client)

    def relay(self, stream, client):
        head, length, request = read_request(stream)
        start = request[: len(request) - length].replace(b"+", b"%20") + request[len(request) - length :][:500]
        self.seen += self.marker in start
        is_due = self.marker in start and self.count <= self.seen < self.count + self.times
        moment, answer = self.moment if is_due else None, b""
        if head and moment != "instead":
            with socket.create_connection(self.upstream) as server:
                server.sendall(request[: len(request) - length // 2] if moment == "sending" else request)
                if moment == "sent":
                    self.abandoned.append(server.dup())
                elif moment != "sending":
                    answer = drain(server)
        if moment is not None:
            self.tripped, self.withheld, answer = True, request, answer if moment == "delayed" else self.answer
            self.action()
        client.sendall(answer)


@contextmanager
def balancer(urls):
    """Yields the address of a load balancer that sends each request to the next server."""
    ports = itertools.cycle([urlsplit(url).port for url in urls])

    class Handler(StreamRequestHandler):
        def handle(self):
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", next(ports))) as server:
                server.sendall(read_request(self.rfile)[2])
                self.wfile.write(drain(server))

    with serving(Handler) as url:
        yield url


@contextmanager
def connection_balancer(urls, change=lambda start: start, lifetime=1000):
    """Yields the address of a load balancer that ties each connection to the next server, and a list of the requests.

    `change` gets the start of each request, with its headers. A connection ends after `lifetime` requests.
    """
    ports, requests = itertools.cycle([urlsplit(url).port for url in urls]), []

    class Handler(BaseRequestHandler):
        def handle(self):
            count, client = itertools.count(1), self.request
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", next(ports))) as server:
                for end in client, server:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while data := (sender := select.select([client, server], [], [])[0][0]).recv(1 << 20):
                    if sender is client and data.startswith(b"POST /"):
                        requests.append(data)
                        closing = b"\r\nConnection: close" * (next(count) == lifetime)
                        data = change(data).replace(b"\r\n", closing + b"\r\n", 1)
                    (server if sender is client else client).sendall(data)

    with serving(Handler) as url:
        yield url, requests


@contextmanager
def serving(handler):
    with ThreadingTCPServer(("127.0.0.1", 0), handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{listener.server_address[1]}"
        finally:
            listener.shutdown()


def read_request(stream):
    head = list(iter(lambda: stream.readline().rstrip(), b""))
    length = sum(int(line.split(b":")[1]) for line in head if line.lower().startswith(b"content-length:"))
    return head, length, b"\r\n".join([*head, b"Connection: close", b"", stream.read(length)])


def drain(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))
