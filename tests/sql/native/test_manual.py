"""The SQL in the manual does what it says."""

import sys

from cli import EXPECTED, EXPORTS, load
from documents import code_blocks, run_blocks, sql_blocks
from engines import NATIVE
from harness import ROOT, TOOLS
from shell import run


def test_daily_uniques(db):
    load(db, EXPORTS / "presto-gzip.parquet", "--hll", "hll", table="history")
    tables, queries = sql_blocks("recipes.md", "Daily uniques from history and live rows")
    run_blocks(db, [tables])
    # A new day, and on the last day of the history every user that TPC-H could have.
    db.raw("INSERT INTO visits SELECT '1995-06-03', number FROM numbers(300)")
    db.raw("INSERT INTO visits SELECT '1995-06-02', number FROM numbers(1, 200000)")
    everyone = db.value("SELECT prestoHLLCardinality(prestoHLL(number)) FROM numbers(1, 200000)")
    history = [[row["dt"], row["hll_cardinality"]] for row in EXPECTED["queries"][1]["result"]]
    daily, weekly = run_blocks(db, [queries])
    assert daily == [*history[:3], ["1995-06-02", everyone], ["1995-06-03", 300]]
    assert weekly[0] == history[0] and weekly[3] == ["1995-06-02", everyone]


def test_pandas(server, db):
    db.raw("""CREATE TABLE daily ENGINE = Memory AS SELECT toDate(number) AS dt,
        [prestoHLLEmpty(), NULL, arrayReduce('prestoHLL', range(100 * number))][number % 3 + 1] AS users
        FROM numbers(9)""")
    db.raw("CREATE TABLE copy AS daily")
    program = f"""import sys; sys.path.insert(0, {str(TOOLS / "clients")!r})
import clickhouse_connect
client = clickhouse_connect.get_client(host="127.0.0.1", port={server.http_port}, database={db.settings["database"]!r})
print(ascii([cell[:4] for cell in client.query_df("SELECT users FROM daily").users[[0, 2]]]))
{code_blocks("porting.md", "Clients", "python")[0]}"""
    assert run(sys.executable, "-I", "-c", program) == "['\\x02\\x0c\\x00\\x00', '020c']\n"
    assert db.raw("SELECT * FROM copy") == db.raw("SELECT * FROM daily")


def test_the_reference_has_every_function(server):
    page = (ROOT / "docs/functions.md").read_text()
    ours = f"{NATIVE} AND name NOT LIKE '%Merge'"
    names = [name for [name] in server.rows(f"SELECT name FROM system.functions WHERE {ours}")]
    assert len(names) == 71 and [name for name in names if f"`{name}" not in page] == []
