"""The SQL in the manual for official servers does what it says."""

import re

import pytest

from cli import BOTH, EXPECTED, EXPORTS, golden_rows, load, write_csv
from documents import run_blocks, sql_blocks
from engines import ERRORS
from harness import ROOT
from harness.clickhouse import HELPER, QueryError, Server, install_functions, official

pytestmark = pytest.mark.sampled(5)

EXPORT = EXPORTS / "presto-gzip.parquet"
HISTORY = [[row["dt"], row["hll_cardinality"]] for row in EXPECTED["queries"][1]["result"]]
PAGE = (ROOT / "docs/official.md").read_text()


def load_uniques(db, *options):
    load(db, EXPORT, *options, "--key", "dt", table="uniques")
    db.raw("ALTER TABLE uniques RENAME COLUMN hll TO users, RENAME COLUMN IF EXISTS khll TO zips")


def test_the_readmes_query(db, tmp_path):
    history = write_csv(tmp_path / "f", ["dt", "users"], [[row["dt"], row["hll"]] for row in golden_rows()])
    load(db, history, "--hll", "users", table="daily")
    assert sorted(db.rows(re.search(r"```sql\n(.*)", (ROOT / "README.md").read_text())[1])) == HISTORY


def test_the_aggregates_with_a_key(db):
    db.raw("""CREATE TABLE daily ENGINE = Memory AS SELECT number % 2 AS dt, 'NL' AS country, prestoHLL(number) AS users
        FROM numbers(60) GROUP BY dt, number % 6""")
    db.raw("CREATE TABLE requests ENGINE = Memory AS SELECT 7 AS millis FROM numbers(9)")
    counts, slowest = run_blocks(db, sql_blocks("official.md", "Aggregates with a key"))
    assert (sorted(counts), slowest) == ([[0, "NL", 30], [1, "NL", 30]], [[7]])


def test_each_spelling_gives_the_native_answer(patched, server):
    section = PAGE[PAGE.index("| Patched | Official |") : PAGE.index("## States")]
    pairs = []
    for left, right in re.findall(r"^\| (`.*) \| (.*) \|$", section, re.MULTILINE):
        pairs += zip(*(re.findall(r"`((?:presto|trino|uniq).*?)`", cell) for cell in (left, right)), strict=False)
    assert len(pairs) == 11
    # The manual leaves these to its rule.
    for name, arguments, options in [
        ("prestoHLLState", "x", "0.023"),
        ("prestoHLLUnion", "sketch", "0.023"),
        ("prestoHLLUnionMerge", "state", "0.023"),
        ("prestoHLLMerge", "state", "0.023"),
        ("prestoApproxDistinct", "x", "0.01"),
        ("prestoTDigest", "x, weight", "compression"),
        ("prestoQDigest", "x, weight", "accuracy"),
    ]:
        pairs.append((f"{name}({options})({arguments})", f"{name}With({arguments}, {options})"))
    pairs.append(("prestoHLLEmpty(0.023)", "prestoHLLEmptyWith(0.023)"))
    for native, spelled in pairs:
        kind = "prestoKHLL(number, 1)" if "KHLL" in native else "prestoHLL(number)"
        source = f"""(SELECT {kind} AS sketch, prestoHLLState(number) AS state, min(number) AS x, 1 AS y,
            x > 0 AS condition FROM numbers(3000) GROUP BY number % 3 ORDER BY x) WINDOW w AS (ORDER BY x)"""
        constants = "WITH 16 AS k, 32 AS buckets, 3 AS size, 2 AS weight, 50 AS compression, 0.1 AS accuracy"
        if "State(" in native:
            sql = f"SELECT hex(prestoHLLUnionMerge(s)) FROM (SELECT {{}} AS s FROM {source})"
        else:
            sql = f"{constants} SELECT hex(toString({{}})) AS answer FROM {source} ORDER BY answer"
        assert server.rows(sql.format(spelled)) == patched.rows(sql.format(native)), spelled


def test_the_table_of_types(stock):
    listed = [
        float(number) for row in re.findall(r"^\| precision .*? \| (.*?) \|", PAGE, re.M) for number in row.split(",")
    ]
    for precision, error in zip([*range(11, 17), *range(4, 11)], listed, strict=True):
        states = [f"prestoHLLStateWith(1, {it})" for it in (error, ERRORS[precision])]
        kind = f"({precision + 2}), UInt64" if precision > 10 else "(12), Int64"
        sql = f"SELECT toTypeName({states[0]}), hex({states[0]}) = hex({states[1]})"
        assert stock.rows(sql) == [[f"AggregateFunction(uniqCombined64StateOrDefault{kind})", 1]]


def test_history_and_live_rows_with_sql_alone(patched, bare, tmp_path):
    history = write_csv(tmp_path / "f", ["dt", "users"], [[row["dt"], row["hll"]] for row in golden_rows()])
    load(bare, history, "--hll", "users", "--key", "dt", table="uniques")
    tables, queries = sql_blocks("official.md", "States")
    run_blocks(bare, [tables])
    # A new day, and on the last day of the history every user that TPC-H could have.
    bare.raw("INSERT INTO visits SELECT '1995-06-03', number FROM numbers(300)")
    bare.raw("INSERT INTO visits SELECT '1995-06-02', number FROM numbers(1, 200000)")
    everyone = ["1995-06-02", patched.value("SELECT prestoHLLCardinality(prestoHLL(number)) FROM numbers(1, 200000)")]
    daily, weekly = run_blocks(bare, [queries])
    assert daily == [*HISTORY[:3], everyone, ["1995-06-03", 300]]
    assert (weekly[0], weekly[3]) == (HISTORY[0], everyone)


def test_two_levels_fit_where_one_does_not(patched, db):
    visits = "SELECT intDiv(number, 100000) AS dt, number % 9000 AS zip, number AS user_id FROM numbers(8000000)"
    db.raw(f"CREATE TABLE visits ENGINE = MergeTree ORDER BY dt AS {visits}")
    limited, whole = db.using(max_memory_usage=400_000_000, max_threads=1), "SELECT prestoKHLL(zip, user_id) FROM "
    [[statement]] = sql_blocks("official.md", "Memory")
    assert limited.raw(statement) == patched.raw(f"{whole}({visits})")
    with pytest.raises(QueryError, match="MEMORY_LIMIT_EXCEEDED"):
        limited.raw(f"{whole}visits")


ANSWERS = "SELECT dt, prestoHLLUnionMerge(users), prestoKHLLUnionMerge(zips) FROM uniques GROUP BY dt ORDER BY dt"
MOVING = sql_blocks("deploy.md", "Moving between official and patched servers")


def test_moving_there_and_back_in_one_data_folder(tmp_path):
    leaving, search, arriving = MOVING
    answers = []
    for step in range(3):
        with official(tmp_path, "25.8", HELPER) if step == 1 else Server(tmp_path) as server:
            db = server.using(database="default")
            install_functions(server)
            if step == 0:
                load_uniques(db, *BOTH)
            else:
                run_blocks(db, [arriving, ["DROP TABLE uniques_plain SYNC"]])
            answers.append(db.raw(ANSWERS))
            db.raw("CREATE VIEW counts AS SELECT prestoHLLUnionMerge(users) AS users FROM uniques")
            assert ["default", "counts"] in run_blocks(db, [search])[0]
            assert run_blocks(db, [leaving, ["DROP VIEW counts SYNC"], search]) == []
            install_functions(server, "--remove")
    assert len(answers[0]) > 100_000 and answers == answers[:1] * 3


def test_moving_to_another_server_and_back(patched, db):
    leaving, _, arriving = MOVING
    patched.raw("CREATE DATABASE moving")
    native = patched.using(database="moving")
    load_uniques(native, *BOTH)
    expected = native.raw(ANSWERS)
    for old, new in [(native, db), (db, native)]:
        run_blocks(old, [leaving])
        new.raw("CREATE OR REPLACE TABLE uniques_plain (dt Date32, users String, zips String) ENGINE = Memory")
        new.raw("INSERT INTO uniques_plain FORMAT Native", old.raw("SELECT * FROM uniques_plain FORMAT Native"))
        run_blocks(new, [arriving, ["DROP TABLE uniques_plain SYNC"]])
        assert new.raw(ANSWERS) == expected
    patched.raw("DROP DATABASE moving SYNC")
