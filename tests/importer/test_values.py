"""A value arrives as it was written, or the import stops and names the flag that settles it."""

import gzip
import resource
import subprocess

import pytest

from cli import EXECUTABLE, load, refusal, target, verified, write_csv
from harness import GOLDEN

pytestmark = pytest.mark.sampled(5)

S = "AgwBAEI0ICE="
TYPED = GOLDEN / "typed"
SEOUL = "CREATE TABLE t (v DateTime('Asia/Seoul'), users String) ORDER BY ()"


def column(path, values, separator=",", sketch=S):
    return [write_csv(path, ["v", "users"], [[it, sketch] for it in values], delimiter=separator), "--hll", "users"]


def stored(db, name="v"):
    return [it for [it] in db.rows(f"SELECT toString({name}) FROM t ORDER BY 1")]


@pytest.mark.parametrize(
    ("texts", "separator", "flags", "kind", "values"),
    [
        (["1.1", "1.10"], ",", [], "String", ["1.1", "1.10"]),
        (["2", "2.0"], ",", [], "String", ["2", "2.0"]),
        (["0.25", "12.50"], ",", [], "Float64", ["0.25", "12.5"]),
        (["+1.5", "-2.5"], ",", [], "String", ["+1.5", "-2.5"]),
        (["1.125", "2"], ",", [], "Float64", ["1.125", "2"]),
        (["0.30000000000000004", "1.0E-7"], ",", [], "Float64", ["0.30000000000000004", "1e-7"]),
        (["1.5", "9007199254740993"], ",", [], "Decimal(38, 1)", ["1.5", "9007199254740993"]),
        (["-0,25", "3,125"], ";", [], "Float64", ["-0.25", "3.125"]),
        (["3,400", "950"], ",", ["--decimal-mark", "."], "Int64", ["3400", "950"]),
        (["1.234,5", "7"], ";", ["--decimal-mark", ","], "Float64", ["1234.5", "7"]),
        (["3,400", "950"], ",", ["--types", "V Nullable(String)"], "String", ["3,400", "950"]),
        (["1.1", "1.10"], ",", ["--types", "v Nullable(decimal(5,2))"], "Decimal(5, 2)", ["1.1", "1.1"]),
    ],
)
def test_numbers_in_text(db, tmp_path, texts, separator, flags, kind, values):
    summary = load(db, *column(tmp_path / "f", texts, separator), *flags)
    assert (db.value("SELECT any(toTypeName(v)) FROM t"), stored(db)) == (f"Nullable({kind})", values)
    assert len(summary["warnings"]) == (kind == "String" and not flags)


@pytest.mark.parametrize(
    ("texts", "separator", "said"),
    [
        (["3,400", "1", "2"], ",", "row 1 (line 2): 3,400 may have a thousands separator"),
        (["1", "12,5"], ",", "add --decimal-mark ','"),
        (["1.200", "15.000"], ";", "--decimal-mark '.' or --decimal-mark ','"),
        (["1,2", "7", "10,20"], "\t", "add --decimal-mark ','"),
        (["950", "1.200"], ",", "1.200 may have a thousands separator"),
        (["1 200", "7"], ";", "--types 'v String'"),
    ],
)
def test_numbers_that_are_ambiguous(db, tmp_path, texts, separator, said):
    assert said in refusal(db, *column(tmp_path / "f", texts, separator))
    db.raw("CREATE TABLE t (v Float64, users String) ORDER BY ()")
    assert "--decimal-mark" in refusal(db, *column(tmp_path / "f", texts, separator))
    assert db.value("SELECT count() FROM t") == 0


@pytest.mark.parametrize("texts", [["n/a", "1", "2"], ["1", "2", "n/a"]])
def test_a_word_among_numbers_is_named_wherever_it_stands(db, tmp_path, texts):
    [warning] = load(db, *column(tmp_path / "f", texts))["warnings"]
    assert "n/a is no number" in warning and stored(db) == sorted(texts)


def test_json_with_both_numbers_and_strings(db):
    rows = b'{"v": "3,400", "id": "1", "users": null}\n{"v": 7, "id": "2"}'
    [warning] = load(db, "-", "--hll", "users", stdin=rows)["warnings"]
    assert "column v, JSON has both" in warning and stored(db) == ["3,400", "7"]


@pytest.mark.parametrize(
    ("first", "later", "said"),
    [
        (["1.9"], "1.10", "1.10 would lose its last zero"),
        (["10001"], "02134", "02134 would lose its spelling"),
        (["1.50"], "900719925474099.93", "900719925474099.93 would lose digits"),
        (["1.10"], "1.2", "1.1 could join 1.10"),
        (["1.9", "1.10"], "1.1", "1.1 could join 1.10"),
    ],
)
def test_a_guessed_type_does_not_change_later_text(db, tmp_path, first, later, said):
    load(db, *column(tmp_path / "a", first))
    source = [*column(tmp_path / "b", [later]), "--append"]
    message = refusal(db, *source)
    assert said in message
    assert "MODIFY COLUMN `v` String" in refusal(db, *source, "--types", "v String")
    assert load(db, *source, "--types", message.split("--types '")[1].split("'")[0])["rows_added"] == 1


def test_later_text_that_is_written_alike(db, tmp_path):
    for name, texts in [("a", ["12.50"]), ("b", ["0.25"]), ("c", [""])]:
        assert load(db, *column(tmp_path / name, texts), "--append")["warnings"] == []


def test_a_decimal_in_a_column_of_floats(db, tmp_path):
    db.raw("CREATE TABLE t (v Float64, users String) ORDER BY ()")
    values = "arrayJoin(['900719925474099.93', '9007199254740993'])"
    (tmp_path / "f").write_bytes(db.raw(f"SELECT toDecimal64({values}, 2) AS v, '' AS users FORMAT Parquet"))
    source = [tmp_path / "f", "--hll", "users", "--rejects", tmp_path / "bad"]
    assert "a decimal of 18 digits would lose digits" in refusal(db, *source)
    assert load(db, *source, "--types", "v Float64")["rejected"] == 1
    assert db.value("SELECT v FROM t") == float("900719925474099.93")


@pytest.mark.parametrize("texts", [["9.5", "+12.5"], ["9.5", "12.50", "12.5"], ["9", "10", "n/a"], [""]])
def test_numbers_are_never_compared_as_text(db, tmp_path, texts):
    path = write_csv(tmp_path / "f", ["k", "v", "users"], [[1, text, S] for text in texts])
    assert "--max needs its type" in refusal(db, path, "--hll", "users", "--key", "k", "--max", "v")


def test_a_version_in_a_folders_name_or_a_key(db, tmp_path):
    for version in ["1.9", "1.10"]:
        write_csv(tmp_path / f"in/v={version}/f", ["users"], [[S]])
        load(db, tmp_path / "in", "--hll", "users")
    assert stored(db) == ["1.10", "1.9"]
    load(db, *column(tmp_path / "f", ["1.9"]), "--key", "v", table="states")
    assert db.value("SELECT v FROM states") == "1.9"
    db.raw("CREATE TABLE floats (v Float64, users String) ORDER BY v")
    assert "1.10 would lose its last zero" in refusal(db, tmp_path / "in", "--hll", "users", table="floats")


@pytest.mark.parametrize("types", ["v", "v Strin", "v String) ENGINE = Log --", "v String, V Int8", "v Int8 DEFAULT 1"])
def test_types_are_types(db, tmp_path, types):
    assert "--types" in refusal(db, *column(tmp_path / "f", ["1"]), "--types", types, status=2)


def test_a_time_with_no_zone(each, tmp_path):
    each.raw(SEOUL)
    source = column(tmp_path / "f", ["2024-03-01 15:30:00", "2024-03-01 15:30:00 UTC", "2024-03-02"])
    assert "add --time-zone Asia/Seoul" in refusal(each, *source)
    load(each, *source, "--time-zone", "Asia/Seoul")
    assert stored(each) == ["2024-03-01 15:30:00", "2024-03-02 00:00:00", "2024-03-02 00:30:00"]
    load(each, *source, "--time-zone", "UTC", "--replace", "--replace-by", "", "--force", "--days", "all")
    assert stored(each) == ["2024-03-02 00:30:00", "2024-03-02 00:30:00", "2024-03-02 09:00:00"]


def test_an_instant_needs_no_flag(db):
    db.raw(SEOUL)
    rows = db.raw(f"SELECT toDateTime64('2024-03-01 06:30:00', 3, 'UTC') AS v, '{S}' AS users FORMAT Parquet")
    load(db, "-", "--hll", "users", stdin=rows)
    assert stored(db) == ["2024-03-01 15:30:00"]


def test_the_servers_zone_and_times_within_arrays(db, tmp_path):
    db.raw("CREATE TABLE t (v Array(DateTime), users String) ORDER BY ()")
    source, in_paris = column(tmp_path / "f", ['["2024-07-01 12:00:00"]']), db.using()
    in_paris.url += "/?session_timezone=Europe/Paris"
    assert "shows them in Europe/Paris" in refusal(in_paris, *source)
    load(in_paris, *source, "--time-zone", "Europe/Paris")
    assert stored(db, "v[1], 'UTC'") == ["2024-07-01 10:00:00"]
    assert verified(in_paris, *source, "--time-zone", "Europe/Paris")["equal"]
    source = [*column(tmp_path / "g", ['["2024-10-27 02:30:00"]']), "--time-zone", "Europe/Paris"]
    assert "02:30:00 is no one known instant" in refusal(db, *source)


@pytest.mark.parametrize(
    ("name", "flags", "values"),
    [
        ("int96.parquet", [], ["1960-01-02 03:04:05.000006", "2200-01-01 00:00:00.000000", None]),
        ("int96-nanoseconds.parquet", ["--types", "at DateTime64(9, 'UTC')"], ["2024-03-01 09:00:00.123456789"]),
        ("../inputs/nanoseconds.orc", ["--types", "at DateTime64(9, 'UTC')"], ["2024-03-01 09:00:00.123456789"]),
        ("zone-nested.parquet", [], ["['2024-03-01 09:00:00.000000','2024-07-01 09:00:00.000000']"]),
        ("zone-offset.parquet", [], ["2024-07-01 08:00:00.000000"]),
        ("spark-legacy-new-date.parquet", [], ["2024-03-01"]),
    ],
)
def test_times_as_their_writer_meant_them(db, name, flags, values):
    load(db, TYPED / name, "--hll", "users", *flags)
    assert stored(db, "at") == values


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("int96-nanoseconds.parquet", "column at: 2024-03-01 09:00:00.123456789 is finer than a microsecond"),
        ("zone-2100.parquet", "known only up to 2099"),
        ("zone-unknown.parquet", "zone PST is unknown"),
        ("spark-2-old-date.parquet", "before 1582 in the older calendar"),
        ("spark-legacy-old-time.parquet", "before 1900 in the older calendar"),
        ("huge-row.parquet", "limit of 256 MiB"),
        ("huge-row.orc", "limit of 256 MiB"),
    ],
)
def test_a_column_that_cannot_be_read_can_be_skipped(db, name, said):
    assert said in refusal(db, TYPED / name, "--hll", "users", "--types", "at String")
    assert load(db, TYPED / name, "--hll", "users", "--skip", "at")["rows_added"] == 1


def test_an_orc_error_names_its_column(db):
    rows = db.raw(f"SELECT 1 AS n, ['\\xff'] AS tags, '{S}' AS users FORMAT ORC")
    assert "column tags" in refusal(db, "-", "--hll", "users", stdin=rows)
    assert load(db, "-", "--hll", "users", "--skip", "tags", stdin=rows)["rows_added"] == 1


def test_a_quiet_day(db, tmp_path):
    header, source = ["id", "users"], [tmp_path, "--hll", "users"]
    write_csv(tmp_path / "dt=2024-03-01/f", header, [])
    for flags in [], ["--key", "dt", "--sum", "id"]:
        assert "was not created" in load(db, *source, *flags)["warnings"][-1] and db.rows("SHOW TABLES") == []
    write_csv(tmp_path / "dt=2024-03-02/f", header, [[1, S]])
    assert load(db, *source)["rows_added"] == 1
    write_csv(tmp_path / "dt=2024-03-03/f", header, [])
    assert [load(db, it, *source[1:])["rows_added"] for it in [tmp_path / "dt=2024-03-03", tmp_path]] == [0, 0]
    assert db.rows("SELECT dt, id FROM t") == [["2024-03-02", 1]]


BOMBS = {
    "commas": (lambda: b"," * 300_000_000, "4096 columns"),
    "commas below a header": (lambda: b"a,users\n" + b"," * 300_000_000, "line 2: more than the limit of 4096 columns"),
    "members": (lambda: b'{"users":null' + b',"a":0' * 30_000_000 + b"}", "4096 columns"),
    "items": (lambda: b'{"users":[' + b"0," * 40_000_000 + b"0]}", "256 MiB"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_of_a_huge_row(db, tmp_path, name):
    make, said = BOMBS[name]
    (tmp_path / "f").write_bytes(gzip.compress(make(), 1))
    done = subprocess.run(
        [EXECUTABLE, "import", tmp_path / "f", "--hll", "users", "--dry-run", *target(db)],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
    )
    assert done.returncode == 1 and said in done.stderr, done.stderr


@pytest.mark.parametrize("output", ["Parquet", "ORC"])
def test_too_many_columns(db, output):
    structure = ", ".join(f"c{number} Int8" for number in range(4096))
    rows = db.raw(f"SELECT * FROM null('{structure}, users String') FORMAT {output}")
    assert "limit of 4096 columns" in refusal(db, "-", "--hll", "users", "--dry-run", stdin=rows)
