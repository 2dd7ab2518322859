"""The SQL in the manual that is the same on every server."""

import pytest

from documents import run_blocks, sql_blocks
from harness.clickhouse import NEWEST, QueryError


def test_audit(server, db):
    db.raw("""CREATE TABLE patients ENGINE = Memory AS SELECT number AS id, toString(number % 100) AS zip,
              toDate(if(number < 500, number, 1000)) AS born FROM numbers(1000)""")
    db.raw("CREATE TABLE voters ENGINE = Memory AS SELECT zip, born FROM patients WHERE id < 300")
    blocks = sql_blocks("recipes.md", "A reidentification and joinability audit")
    if not server.is_patched:
        blocks = [[sql.replace("Distribution(", "DistributionWith(") for sql in block] for block in blocks]
    risk, [[containment, _]] = run_blocks(db, blocks)
    assert [row[:4] for row in risk] == [["zip", 100, 0, 0], ["zip and birth date", 600, 500 / 600, 1]]
    assert containment == 300 / 600


def test_what_prestos_own_spellings_give(server):
    for call, code in [("CAST('' AS HyperLogLog)", "UNKNOWN_TYPE"), ("merge('')", "UNKNOWN_FUNCTION")]:
        with pytest.raises(QueryError, match=code):
            server.raw(f"SELECT {call}")
    assert server.value("SELECT hex(CAST(prestoHLLEmpty() AS varbinary))") == "020C0000"
    version = server.value("SELECT version()")
    if version.startswith(NEWEST):
        assert server.value("SELECT cardinality(prestoHLLEmpty())") == 4
    elif version.startswith("25.8"):
        with pytest.raises(QueryError):
            server.raw("SELECT cardinality(prestoHLLEmpty())")


def test_an_incremental_model(db):
    [[first, later, counts]] = sql_blocks("porting.md", "Clients")
    db.raw("CREATE TABLE visits (dt Date, user_id Int64) ENGINE = Memory")
    db.raw("INSERT INTO visits SELECT toDate('2024-01-01') + number % 5, number FROM numbers(5000)")
    db.raw(first)
    db.raw("INSERT INTO visits SELECT toDate('2024-01-04') + number % 3, number FROM numbers(3000, 4000)")
    for _ in range(2):
        db.raw(later)
        whole = "SELECT dt, prestoHLLCardinality(approx_set(user_id)) FROM visits GROUP BY dt ORDER BY dt"
        assert db.rows(counts) == db.rows(whole)
