"""What both clients of `presto-sketch-sql` send, to sockets of the test's own."""

import base64
import contextlib
import http.server
import json
import ssl
import threading
from urllib.parse import parse_qs, urlsplit

import pytest

from cli import presto_sketch_sql
from shell import run

PASSWORDS = {"CLICKHOUSE_PASSWORD": "sécret one", "PRESTO_PASSWORD": "sécret two"}


class Both(http.server.BaseHTTPRequestHandler):
    """Answers as much as a comparison of SELECT 1 asks of either server."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.requests.append((urlsplit(self.path), self.headers))
        if "/v1/" in self.path:
            cell = "UTC" if "current_timezone" in body else 1
            page = {"columns": [{"name": "one", "type": "integer"}], "data": [[cell]]}
            text = json.dumps(page | {"nodeVersion": {"version": "434"}})
        elif "system.functions" in body:
            text = "name\tis_aggregate\nString\tUInt8\nprestoHLLUnion\t1\n"
        else:
            text = "one\nString\n" + ("25.8.1\n" if "version()" in body else "1\n")
        self.send_response(307 if self.server.location else 200)
        self.send_header("Location", self.server.location)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    options = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -keyout key.pem -out certificate.pem"
    run("openssl", *options.split(), "-addext", "subjectAltName=IP:127.0.0.1", cwd=folder)
    return folder / "certificate.pem"


@contextlib.contextmanager
def listening(certificate=None, location=""):
    with http.server.HTTPServer(("127.0.0.1", 0), Both) as server:
        server.requests, server.location = [], location
        server.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_name("key.pem"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def compare(tmp_path, certificate):
    (tmp_path / "one.sql").write_text("SELECT 1 AS one")

    def compare(ours, theirs, status=0, trusted=("--ca-file", "--presto-ca-file")):
        trust = [f"{flag}={certificate}" for flag in trusted]
        addresses = ["--url", ours, "--presto-url", theirs]
        return "".join(presto_sketch_sql("compare", tmp_path, *addresses, *trust, env=PASSWORDS, status=status))

    return compare


def credentials(server):
    return {base64.b64decode(headers["Authorization"].split()[1]).decode() for _, headers in server.requests}


def test_https_is_tls_on_any_port_and_a_path_is_a_path(certificate, compare):
    with listening(certificate) as ours, listening(certificate) as theirs:
        assert "1 cells are equal" in compare(f"{ours.url}/proxy/one?role=reader", f"{theirs.url}/gateway/")
    assert credentials(ours) == {"default:sécret one"}
    assert credentials(theirs) == {"presto-sketch:sécret two"}
    for address, _ in ours.requests:
        assert address.path == "/proxy/one"
        assert parse_qs(address.query) == {"role": ["reader"], "wait_end_of_query": ["1"]}
    assert {address.path for address, _ in theirs.requests} == {"/gateway/v1/info", "/gateway/v1/statement"}


def test_no_password_reaches_a_plain_or_untrusted_socket(certificate, compare):
    with listening(certificate) as good, listening() as plain, listening(certificate) as untrusted:
        mistaken = plain.url.replace("http:", "https:")
        assert "cannot reach" in compare(mistaken, good.url, status=1)
        assert "cannot reach" in compare(good.url, mistaken, status=1)
        assert "certificate" in compare(untrusted.url, good.url, status=1, trusted=["--presto-ca-file"])
        assert "certificate" in compare(good.url, untrusted.url, status=1, trusted=["--ca-file"])
        with listening(certificate, location=plain.url) as redirecting:
            assert "answered 307" in compare(redirecting.url, good.url, status=1)
            assert "cannot tell whether" in compare(good.url, redirecting.url, status=1)
    assert plain.requests == untrusted.requests == []


@pytest.mark.parametrize("url", ["http://me:hidden@{}", "http://{}/?password=hidden", "hidden://{}"])
def test_an_address_holds_no_password(compare, url):
    with listening() as server:
        error = compare(url.format(urlsplit(server.url).netloc), server.url, status=2)
    assert "address" in error and "hidden" not in error and server.requests == []


def test_the_session_keeps_the_clusters_time_zone(certificate, compare):
    with listening(certificate) as ours, listening(certificate) as theirs:
        compare(ours.url, theirs.url)
    names = {name.lower() for _, headers in theirs.requests for name in headers}
    assert "x-trino-user" in names and "x-trino-time-zone" not in names
