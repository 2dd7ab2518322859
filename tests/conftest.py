import contextlib
import functools
import itertools

import pytest

from engines import IS_THOROUGH, OFFICIAL, PATCHED, database
from harness.clickhouse import HELPER, NEWEST, Server, install_functions, official
from harness.s3 import minio

pytest_plugins = ["sampling", "live_fixtures", "keeper_fixtures"]

PREFIXES = (f"p{number}" for number in itertools.count(100))
# A test that uses one of these fixtures gets the marker.
NEEDS = {"docker": {"cluster"}, "services": {"running_store", "servers"}, "tools": {"certificate"}}


def pytest_itemcollected(item):
    for marker, fixtures in NEEDS.items():
        if fixtures & {*item.fixturenames}:
            item.add_marker(marker)


@pytest.fixture(scope="session")
def start_engine(tmp_path_factory):
    """Gives a running engine with our functions installed, which lasts for the session."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def start(version, helper=True):
            folder = tmp_path_factory.mktemp("server")
            if version == PATCHED:
                running = stack.enter_context(Server(folder))
            else:
                running = stack.enter_context(official(folder, version, HELPER if helper else None))
                assert running.value("SELECT version()").startswith(version + ".")
                assert running.value("SELECT count() FROM system.functions WHERE name LIKE 'prestoHLL%'") == 0
            running.is_patched = version == PATCHED
            install_functions(running)
            return running

        yield start


@pytest.fixture(scope="session")
def patched(start_engine):
    return start_engine(PATCHED)


@pytest.fixture(scope="session")
def server(patched):
    return patched


@pytest.fixture(scope="module", params=OFFICIAL)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def with_helper(start_engine, version):
    """An official engine with the helper."""
    return start_engine(version)


@pytest.fixture(scope="module")
def stock(start_engine, version):
    """An official engine with SQL alone."""
    return start_engine(version, helper=False)


@pytest.fixture
def bare(stock):
    """As `db`, with SQL alone."""
    yield from database(stock)


@pytest.fixture
def db(server):
    yield from database(server)


@pytest.fixture(scope="session")
def running_store(tmp_path_factory):
    with minio(tmp_path_factory.mktemp("minio")) as running:
        yield running


@pytest.fixture
def store(running_store, monkeypatch):
    """The command finds it through the environment. `prefix` is the test's own."""
    for name, value in running_store.env.items():
        monkeypatch.setenv(name, value)
    running_store.prefix = next(PREFIXES)
    return running_store


@pytest.fixture(params=[PATCHED, NEWEST])
def both(request, start_engine):
    """An empty database, on 25.8 and on the newest engine."""
    yield from database(start_engine(request.param))


@pytest.fixture(params=[PATCHED, NEWEST] if IS_THOROUGH else [PATCHED])
def each(request, start_engine):
    """As `both`, but a quick run takes only the first."""
    yield from database(start_engine(request.param))
