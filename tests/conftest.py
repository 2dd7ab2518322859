import itertools

import pytest

from harness.clickhouse import Server

DATABASES = (f"test_{number}" for number in itertools.count())


def fresh_database(client):
    name = next(DATABASES)
    client.raw(f"CREATE DATABASE {name}")
    return client.using(database=name)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def db(server):
    """A client of an empty database. The server must outlive the test."""
    client = fresh_database(server)
    yield client
    assert server.process.poll() is None, (server.folder / "server.log").read_text(errors="replace")[-4000:]
    server.raw(f"DROP DATABASE {client.settings['database']} SYNC")
