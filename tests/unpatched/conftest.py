import pytest

from cli import presto_sketch
from harness.clickhouse import STOCK, NewestStock, Server


@pytest.fixture(scope="package", params=["25.8", "26.11"])
def stock(request, tmp_path_factory):
    """An engine with the SQL functions and none of the native ones."""
    folder = tmp_path_factory.mktemp("stock")
    with Server(folder, STOCK) if request.param == "25.8" else NewestStock(folder) as engine:
        assert engine.value("SELECT version()").startswith(request.param)
        assert engine.value("SELECT count() FROM system.functions WHERE name LIKE 'presto%'") == 0
        for _ in range(2):
            presto_sketch("install-functions", "--url", engine.url)
        yield engine


@pytest.fixture
def db(stock):
    stock.raw("CREATE DATABASE test")
    yield stock.using(database="test")
    stock.raw("DROP DATABASE test SYNC")
