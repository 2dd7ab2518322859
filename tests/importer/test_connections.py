"""What lies between the command and a server: TLS, balancers, proxies and limits on sessions."""

import re
from socketserver import BaseRequestHandler

import pytest

from cli import counts, days, ids, load, presto_sketch, refusal, tables, target, verified
from harness.clickhouse import Client, Server
from relay import connection_balancer, serving

SECRET = "correct-horse"


@pytest.mark.parametrize("peer", ["ClickHouse", "Presto", "S3"])
def test_an_https_address_gets_tls_on_any_port(db, tmp_path, peer):
    heard = []

    class Listener(BaseRequestHandler):
        def handle(self):
            heard.append(self.request.recv(65536))

    with serving(Listener) as plain:
        url = plain.replace("http:", "https:") + "/behind/a/path"
        keys = {"AWS_ENDPOINT_URL": url, "AWS_ACCESS_KEY_ID": "me", "AWS_SECRET_ACCESS_KEY": SECRET}
        arguments, env = {
            "ClickHouse": ([tmp_path, "--url", url, "--table", "t"], {"CLICKHOUSE_PASSWORD": SECRET}),
            "Presto": (["--presto-url", url, "--query", "SELECT 1", *target(db)], {"PRESTO_PASSWORD": SECRET}),
            "S3": (["s3://lake/t", *target(db)], keys | {"AWS_SESSION_TOKEN": SECRET}),
        }[peer]
        env |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        said = presto_sketch("import", *arguments, "--hll", "hll", "--retries", 0, env=env, status=1)[1]
    # A TLS handshake starts so.
    assert {start[:2] for start in heard} == {b"\x16\x03"} and SECRET not in said


def test_a_server_that_keeps_sessions_briefly(tmp_path):
    with Server(tmp_path / "server", config="<max_session_timeout>1</max_session_timeout>") as server:
        db, source = server.using(database="default"), days(tmp_path / "source", {1: [1, 2]})
        assert counts(load(db, *source)) == (2, 0, 0) and ids(db) == [1, 2]


def sessions(requests):
    return {found for request in requests for found in re.findall(rb"session_id=([\w-]+)", request)}


def test_a_balancer_of_connections(db, start_engine, tmp_path):
    """The two servers share nothing, so each statement that reaches the second one shows there."""
    source, other = days(tmp_path, {1: [1, 2], 2: [3]}), start_engine("25.8").using(**db.settings)
    with connection_balancer([db.url]) as (url, direct):
        load(Client(url, **db.settings), *source, table="direct")
    with connection_balancer([db.url, other.url], lifetime=12) as (url, balanced):
        assert counts(load(Client(url, **db.settings), *source)) == (3, 0, 0)
    assert ids(db) == [1, 2, 3] and verified(db, *source)["equal"]
    assert len(direct) < len(balanced) < 1.5 * len(direct) and len(sessions(balanced)) <= 6


def test_each_request_of_a_run_has_one_replica_tag(db, tmp_path):
    with connection_balancer([db.url]) as (url, requests):
        load(Client(url, **db.settings), *days(tmp_path, {1: [1]}))
    assert len({re.search(rb"(?i)\r\nX-ClickHouse-Replica-Tag: (\S+)", request)[1] for request in requests}) == 1


def test_a_proxy_that_drops_settings(db, tmp_path):
    def as_chproxy(start):
        method, address, rest = start.split(b" ", 2)
        kept = re.findall(rb"\b(?:query|database|default_format|session_id|session_timeout)=[^&]*", address)
        return b" ".join([method, b"/?" + b"&".join(kept), rest])

    with connection_balancer([db.url], as_chproxy) as (url, _):
        assert "drops the settings" in refusal(Client(url, **db.settings), *days(tmp_path, {1: [1]}))
    assert tables(db) == []
