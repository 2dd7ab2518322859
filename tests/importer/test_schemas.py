"""Sources whose columns change over the years."""

import pytest

from cli import counts, hll, load, refusal, write_csv

pytestmark = pytest.mark.sampled(5)

S = "AgwBAEI0ICE="


def put(db, path, select):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(db.raw(f"SELECT {select}, '{S}' AS users FORMAT Parquet"))


@pytest.mark.parametrize(
    ("old", "new", "values"),
    [
        ("[1::Int8]", "[10000000000::Int64]", ["[10000000000]", "[1]"]),
        ("map('a', 1.25::Decimal(3, 2))", "map('b', 100::Decimal(3, 0))", ["{'a':1.25}", "{'b':100}"]),
        ("[tuple(1)]::Array(Tuple(a Int8))", "[(2, 300)]::Array(Tuple(b Int8, A Int32))", ["[(1,NULL)]", "[(300,2)]"]),
        ("-1::Int8", "18446744073709551615::UInt64", ["-1", "18446744073709551615"]),
        ("7::Int32", "'x'", ["7", "x"]),
    ],
)
def test_one_type_holds_every_file(db, tmp_path, old, new, values):
    put(db, tmp_path / "1", f"{old} AS v")
    put(db, tmp_path / "2", f"{new} AS v")
    load(db, tmp_path, "--hll", "users")
    assert db.rows("SELECT toString(v) FROM t ORDER BY 1") == [[it] for it in values]


def test_text_beside_typed_files(db, tmp_path):
    put(db, tmp_path / "1", "1::Int8 AS n, 1.5::Decimal(2, 1) AS d, 7 AS code")
    write_csv(tmp_path / "2", ["n", "d", "code", "users"], [[300, "100.125", "007", S]])
    [warning] = load(db, tmp_path, "--hll", "users")["warnings"]
    assert db.rows("SELECT n, toString(d), code FROM t ORDER BY n") == [[1, "1.5", "7"], [300, "100.125", "007"]]
    assert warning.startswith("column code")


def test_types_with_no_common_one(db, tmp_path):
    put(db, tmp_path / "1", "true AS v")
    put(db, tmp_path / "2", "7::Int8 AS v")
    assert f"is Bool from {tmp_path}/1 on, but Int8 in {tmp_path}/2" in refusal(db, tmp_path, "--hll", "users")
    assert db.rows("SHOW TABLES") == []
    load(db, tmp_path, "--hll", "users", "--types", "v String")
    assert db.rows("SELECT v FROM t ORDER BY v") == [["7"], ["true"]]


@pytest.mark.parametrize("is_by_hand", [False, True])
def test_a_new_column_and_a_new_field(each, tmp_path, is_by_hand):
    source = [tmp_path, "--hll", "users"]
    put(each, tmp_path / "day=1/f", "tuple('x')::Tuple(city String) AS at")
    load(each, *source)
    put(each, tmp_path / "day=2/f", "('y', 7)::Tuple(city String, zip Int32) AS at, 'ios' AS `o s`")
    said = refusal(each, *source)
    assert "has no column o s, and lacks fields of column at" in said
    ddl = load(each, *source, "--add-columns", "--dry-run")["ddl"]
    assert f"  {ddl};\n" in said
    assert each.rows("SELECT * EXCEPT users FROM t") == [[1, {"city": "x"}]]
    if is_by_hand:
        each.raw(ddl)
    assert counts(load(each, *source, *["--add-columns"] * (not is_by_hand))) == (1, 1, 0)
    assert each.rows("SELECT day, at.city, at.zip, `o s` FROM t ORDER BY day") == [
        [1, "x", None, None],
        [2, "y", 7, "ios"],
    ]


def test_a_column_that_was_skipped_can_be_filled_in(db, tmp_path):
    source = [write_csv(tmp_path / "day=1/f", ["n", "blank", "users"], [[7, "", S]]), "--hll", "users"]
    db.raw("CREATE TABLE t (day UInt8, users String) ORDER BY day")
    assert "no place in" in load(db, *source, "--skip", "n")["warnings"][0]
    assert "add --replace" in refusal(db, *source, "--add-columns")
    load(db, *source, "--add-columns", "--replace")
    assert db.rows("SELECT * EXCEPT users FROM t") == [[1, 7]]


def test_nothing_is_altered_for_a_bad_file(db, tmp_path):
    db.raw("CREATE TABLE t (users String) ORDER BY ()")
    source = [write_csv(tmp_path / "f", ["n", "users"], [[7, "AgwBAA=="]]), "--hll", "users", "--add-columns"]
    assert "malformed" in refusal(db, *source) and len(db.rows("DESCRIBE t")) == 1


@pytest.mark.parametrize("allows_nulls", [True, False])
def test_a_roll_up_gains_a_key_measures_and_sketches(both, db, tmp_path, allows_nulls):
    write_csv(tmp_path / "day=1/f", ["users"], [[hll(db, 5)]])
    if not allows_nulls:
        ddl = load(both, tmp_path, "--hll", "users", "--key", "day", "--dry-run")["ddl"]
        both.raw(ddl.replace(", allow_nullable_key = 1", ""))
    load(both, tmp_path, "--hll", "users", "--key", "day")
    rows = [
        [os, n, n, f"2024-03-0{n}", hll(db, n), hll(db, 900 * n, 0.046)] for os, n in [("a", 1), ("a", 2), ("b", 4)]
    ]
    write_csv(tmp_path / "day=2/f", ["os", "n", "low", "last", "users", "buyers"], rows)
    source = [tmp_path, "--hll", "users,buyers", "--key", "day,os", "--sum", "n", "--min", "low", "--max", "last"]
    assert "MODIFY ORDER BY (day, " in refusal(both, *source)
    assert [counts(load(both, *source, "--add-columns")) for _ in range(2)] == [(3, 1, 0), (0, 4, 0)]
    both.raw("OPTIMIZE TABLE t FINAL")
    count = "prestoHLLCardinality(prestoHLLUnionMerge({}))".format
    buyers = [db.value(f"SELECT prestoHLLCardinality(unhex('{row[-1].hex()}'))") for row in rows]
    values = f"any(n), any(low), any(last), count(), {count('users')}, {count('buyers')}"
    assert both.rows(f"SELECT day, os, {values} FROM t GROUP BY 1, 2 ORDER BY 1, 2") == [
        [1, None, None, None, None, 1, 5, None],
        [2, "a", 3, 1, "2024-03-02", 1, 2, buyers[1]],
        [2, "b", 4, 4, "2024-03-04", 1, 4, buyers[2]],
    ]


@pytest.mark.parametrize("kind", ["Int64", "SimpleAggregateFunction(max, Int64)"])
def test_a_table_that_would_not_keep_the_least(db, tmp_path, kind):
    db.raw(f"""CREATE TABLE t (k Int8, n {kind}, users AggregateFunction(prestoHLLUnion, String))
        ENGINE = SummingMergeTree ORDER BY k""")
    path = write_csv(tmp_path / "f", ["k", "n", "users"], [[1, 1, S]])
    assert "would not keep the min" in refusal(db, path, "--hll", "users", "--key", "k", "--min", "n")
