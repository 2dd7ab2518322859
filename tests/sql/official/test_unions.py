"""prestoHLLUnion past the point where it stops holding sketches, and the aggregates on two shards."""

import contextlib
import itertools
import re

import pytest

from golden_cases import cases, inputs, sketch
from harness.clickhouse import HELPER, NEWEST, QueryError, install_functions
from harness.shards import two_shards

pytestmark = pytest.mark.sampled(5)

# A query holds sketches up to a sixteenth of its limit, and each counts as at least 64 bytes.
LIMIT = 800_000_000
PADDING = LIMIT // 16 // 64


def after_padding(db, rows, early=()):
    """A source whose `rows` all come too late to be held, and whose `early` ones come first."""
    for table, contents in [("early", early), ("late", rows)]:
        db.raw(f"CREATE TABLE {table} (name String, s String) ENGINE = Memory")
        db.insert_strings(table, [(name.encode(), data or b"") for name, data in contents])
    db.raw("CREATE TABLE source (name String, s String) ENGINE = Log")
    for select in ["* FROM early", f"'', '' FROM numbers({PADDING})", "* FROM late"]:
        db.raw(f"INSERT INTO source SELECT {select}")
    limited = db.using(max_memory_usage=LIMIT, max_threads=1)
    held = "SELECT countIf(prestoHLL_isHeld(s) AND name != '') FROM source"
    assert limited.value(held) == len(early)
    return limited


@pytest.mark.parametrize("held", [0, 1])
def test_every_golden_union_when_spread(db, held):
    """With a key, it is the partial results that are spread."""
    unions = {name: case for name, case in cases("hll_merge").items() if "mismatch" not in name and inputs(case)}
    early = [(name, data) for name, case in unions.items() for data in inputs(case)[:held]]
    late = [(name, data) for name, case in unions.items() for data in inputs(case)[held:]]
    limited, expected = after_padding(db, late, early), {"": b""} | {name: sketch(it) for name, it in unions.items()}
    for union in ["prestoHLLUnion(s)", "prestoHLLUnionBy(s, name)"]:
        rows = limited.rows(f"SELECT name, hex({union}) FROM source GROUP BY name")
        assert {name: bytes.fromhex(data) for name, data in rows} == expected


def test_unequal_precisions_when_spread(patched, db):
    unions = {name: inputs(case) for name, case in cases("hll_merge").items() if "mismatch/12-1" in name}
    limited = after_padding(db, [(name, data) for name, sketches in unions.items() for data in sketches])
    folded = dict(limited.rows("SELECT name, hex(prestoHLLUnionWith(s, 0.023)) FROM source GROUP BY name"))
    for name, sketches in unions.items():
        array = f"arrayMap(text -> unhex(text), {[data.hex() for data in sketches]})"
        assert folded[name] == patched.value(f"SELECT hex(prestoHLLUnionArray(0.023)({array}))"), name
        sql = f"SELECT hex(prestoHLLUnion(if(name = '{name}', s, NULL))) FROM source"
        if "empty" in name:
            assert bytes.fromhex(limited.value(sql)) == max(sketches, key=len)
        elif name.endswith("sparse"):
            with pytest.raises(QueryError, match=r"prestoHLLUnion: cannot merge .* prestoHLLUnionWith\(sketch"):
                limited.raw(sql)


def test_bad_bytes_when_spread(db):
    with pytest.raises(QueryError, match="Function prestoHLLUnion: malformed HyperLogLog: unknown tag 9 at offset 0"):
        after_padding(db, [("bad", b"\x09")]).raw("SELECT prestoHLLUnion(s) FROM source")


# Sparse and dense sketches of values of their own, so that a lost one shows. 60,000 of them take 80 MB.
MANY = """SELECT intDiv(number, 600) AS id, prestoHLL(number) AS s FROM numbers_mt(600 * {})
    WHERE id % 3 != 0 OR number % 600 < 2 GROUP BY id"""
GROUPINGS = [
    "GROUP BY intDiv(id, 50)",
    "GROUP BY id % 3, id % 2 WITH ROLLUP",
    "GROUP BY id % 6 WITH TOTALS",
    "GROUP BY intDiv(id, 7) SETTINGS max_bytes_before_external_group_by = 20000000, group_by_two_level_threshold = 1",
]


@pytest.fixture(scope="module")
def many(patched):
    """The rows, and for each grouping the patched server's answer."""
    patched.raw(f"CREATE OR REPLACE TABLE many ENGINE = Memory AS {MANY.format(60000)}")
    answers = {
        it: sorted(patched.raw(f"SELECT hex(MD5(prestoHLLUnion(s))) FROM many {it}").split()) for it in GROUPINGS
    }
    yield patched.raw("SELECT * FROM many ORDER BY id FORMAT RowBinary"), answers
    patched.raw("DROP TABLE many")


def test_threads_split_the_rows_alike(db, many):
    rows, answers = many
    db.raw("CREATE TABLE many (id UInt64, s String) ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 256")
    db.raw("INSERT INTO many FORMAT RowBinary", rows)
    limited = db.using(max_memory_usage=LIMIT, max_threads=4, max_block_size=256)
    assert 10000 < limited.value("SELECT countIf(prestoHLL_isHeld(s)) FROM many") < 50000
    for grouping, expected in answers.items():
        assert sorted(limited.raw(f"SELECT hex(MD5(prestoHLLUnion(s))) FROM many {grouping}").split()) == expected


def test_a_filter_above_the_union_still_uses_the_index(db):
    db.raw("CREATE TABLE t ENGINE = MergeTree ORDER BY id AS SELECT number AS id, '' AS s FROM numbers(100000)")
    assert (
        db.value(
            "SELECT u FROM (SELECT id, prestoHLLUnion(s) AS u FROM t GROUP BY id) WHERE id = 5", max_rows_to_read=9000
        )
        == ""
    )


@contextlib.contextmanager
def running_shards(folder, version):
    with contextlib.ExitStack() as stack:
        running = [stack.enter_context(shard) for shard in two_shards(folder, [HELPER] * 2, version=version)]
        for shard in running:
            install_functions(shard)
        yield running


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    with running_shards(tmp_path_factory.mktemp("shards"), "25.8") as running:
        yield running


def test_remote_over_two_shards_of_the_newest_engine(patched, tmp_path):
    """Key 0 has no sketch, and 1 one of nothing on a single shard. The others are sparse and dense."""
    rows = """SELECT number % 4 AS k, if(k = 1 AND {0}, prestoHLLEmpty(), prestoHLL(x)) AS s, prestoKHLL(x, 1) AS pairs,
        prestoSetDigest(x) AS digest FROM (SELECT number, if(number % 4 = 3 OR number % 4 = 2 AND number < 800,
        number + 400 * {0}, NULL) AS x FROM numbers(40000)) GROUP BY k"""
    answers = """SELECT k, prestoHLLCardinality(prestoHLLUnion(s)) AS n, hex(prestoHLLUnion(s)) AS bytes,
        hex(MD5(prestoKHLLUnion(pairs))), hex(MD5(prestoSetDigestUnion(digest))), {} FROM {} GROUP BY k ORDER BY k"""
    expected = patched.rows(answers.format("n, bytes", f"({rows.format(0)} UNION ALL {rows.format(1)})"))
    assert [row[1] for row in expected[:3]] == [None, 0, 300]
    with running_shards(tmp_path, NEWEST) as shards:
        for index, shard in enumerate(shards):
            shard.raw(f"""CREATE TABLE t ENGINE = MergeTree ORDER BY k
                AS SELECT *, prestoHLLUnionState(s) AS state FROM ({rows.format(index)}) GROUP BY ALL""")
        both = f"remote('127.0.0.1:{shards[0].tcp_port},127.0.0.1:{shards[1].tcp_port}', default, t)"
        of_states = "prestoHLLUniqCardinality(prestoHLLUniqMerge(state)), hex(prestoHLLUnionMerge(state))"
        keyed = re.sub(r"Union\((\w+)\)", r"UnionBy(\1, k)", answers)
        for local, sql in itertools.product((0, 1), (answers, keyed)):
            assert shards[0].rows(sql.format(of_states, both), prefer_localhost_replica=local) == expected


@pytest.mark.parametrize("local", [0, 1])
def test_two_shards(patched, shards, many, local):
    rows, answers = many
    columns = "id UInt64, s String, state AggregateFunction(uniqCombined64StateOrDefault(14), UInt64)"
    for shard in shards:
        shard.raw(f"CREATE OR REPLACE TABLE part ({columns}) ENGINE = MergeTree ORDER BY id")
    client = shards[0].using(prefer_localhost_replica=local, distributed_foreground_insert=1)
    client.raw("CREATE OR REPLACE TABLE many AS part ENGINE = Distributed(shards, default, part, id)")
    client.raw("INSERT INTO many (id, s) FORMAT RowBinary", rows)
    for grouping in GROUPINGS[:2]:
        union = client.raw(f"SELECT hex(MD5(prestoHLLUnion(s))) FROM many {grouping}", max_memory_usage=LIMIT // 2)
        assert sorted(union.split()) == answers[grouping]
    keyed = client.raw(f"SELECT hex(MD5(prestoHLLUnionBy(s, id % 6))) FROM many {GROUPINGS[1]}")
    assert sorted(keyed.split()) == answers[GROUPINGS[1]]

    values = "prestoHLL(id), prestoHLLWith(id, 0.1), prestoKHLL(id % 5000, s), prestoHLLCardinality(max(s))"
    sql = f"SELECT hex(MD5(toString(({values})))), sum(prestoHLLCardinality(s)) FROM many"
    assert client.rows(sql) == patched.rows(sql)
    client.raw("INSERT INTO many (id, state) SELECT id, prestoHLLUnionState(s) FROM many WHERE id < 300 GROUP BY id")
    counts = """prestoHLLCardinality(prestoHLLUnionMerge(state)),
        prestoHLLUniqCardinality(prestoHLLUniqMerge(state))"""
    expected = patched.rows(
        "SELECT prestoHLLCardinality(prestoHLLUnion(s)) AS n, n FROM many WHERE id < 300 GROUP BY id % 3 ORDER BY n"
    )
    assert sorted(client.rows(f"SELECT {counts} FROM many GROUP BY id % 3")) == expected
    assert all(shard.value("SELECT count() FROM part") == 30150 for shard in shards)


def test_a_dashboard_of_nested_calls_stays_within_the_limits_on_a_query(patched, shards):
    """Macros copy their arguments, and ClickHouse limits the size of the result, most of all between shards."""
    unions = [f"prestoHLLUnion(if(day = {day}, s, NULL))" for day in range(12)]
    nested = f"prestoHLLUnionOf([prestoHLLToDense(prestoHLLUnionOf([{unions[0]}, {unions[1]}]))])"
    columns = ", ".join(f"prestoHLLCardinality({sketch})" for sketch in [*unions, nested])
    days = "SELECT number % 12 AS day, prestoHLL(number) AS s FROM numbers(5000) GROUP BY day"
    for shard in shards:
        shard.raw(f"CREATE OR REPLACE TABLE days ENGINE = Memory AS {days}")
    answers = shards[0].rows(f"SELECT {columns} FROM cluster(shards, default, days)", prefer_localhost_replica=0)
    assert answers == patched.rows(f"SELECT {columns} FROM ({days})")


def test_a_bounded_khll_fits_in_little_memory_and_checks_its_count(patched, db):
    source = "(SELECT number % 1000003 AS x, number AS y FROM numbers(3000000))"
    limited = db.using(max_memory_usage=60_000_000, max_threads=1)
    bounded = limited.raw(f"SELECT prestoKHLLBounded(x, y, (SELECT uniq(x) FROM {source})) FROM {source}")
    assert bounded == patched.raw(f"SELECT prestoKHLL(x, y) FROM {source}")
    for count in (20000, 1e18):
        with pytest.raises(QueryError, match="distinct_x is larger than the number of different x"):
            db.raw(f"SELECT prestoKHLLBounded(number, 1, {count}) FROM numbers(10000)")


def test_the_helper_counts_a_state_as_sql_alone_does(db, bare):
    sizes = "arrayJoin([0, 1, 2, 31, 32, 127, 128, 129, 251, 252, 505, 511, 512, 513, 3000, 20000]) AS size"
    rows = f"(SELECT {sizes}, arrayJoin(range(size + 1)) AS number)"
    for error in (0.26, 0.065, 0.0325, 0.023, 0.01625, 0.0040625):
        state = f"prestoHLLStateWith(nullIf(number, 0), {error})"
        sql = f"SELECT prestoHLLUniqCardinality({state}) FROM {rows} GROUP BY size ORDER BY size"
        assert db.rows(sql)[:2] == [[None], [1]] and db.rows(sql) == bare.rows(sql)
    with pytest.raises(QueryError, match="not a uniqCombined64 state of Presto hashes"):
        db.raw("SELECT prestoHLLUniqCardinality(uniqCombined64State(14)(number)) FROM numbers(99)")


def test_a_view_of_counts_holds_no_bias_table(db):
    db.raw("CREATE TABLE t ENGINE = Memory AS SELECT prestoHLLState(1) AS a, a AS b, a AS c")
    counts = ", ".join(f"prestoHLLUniqCardinality(prestoHLLUniqMerge({name})) AS n{name}" for name in "abc")
    db.raw(f"CREATE VIEW v AS SELECT {counts} FROM t")
    assert db.rows("SELECT * FROM v") == [[1, 1, 1]] and len(db.raw("SHOW CREATE v")) < 40_000
