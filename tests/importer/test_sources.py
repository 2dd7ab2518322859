"""Every way in which the engines, their clients and users' tools save a table."""

import base64
import csv
import gzip
import shutil
from datetime import date

import pytest

from cli import (
    BOTH,
    COLUMNS,
    EXPECTED,
    EXPORTS,
    assert_gives_prestos_answers,
    assert_holds_the_export,
    golden_rows,
    hll,
    load,
    presto_sketch,
    refusal,
    write_csv,
)

pytestmark = pytest.mark.sampled(5)

INTACT = [file for file in EXPECTED["files"] if file["intact"]]


@pytest.mark.parametrize("file", INTACT, ids=lambda file: file["path"])
def test_golden_export(db, file):
    names = ["--columns", ",".join(COLUMNS)] if file["format"] == "TEXTFILE" else []
    summary = load(db, EXPORTS / file["path"], *BOTH, *names)
    assert_holds_the_export(db)
    for query in EXPECTED["queries"]:
        assert_gives_prestos_answers(db, query)
    tally = {"name": "hll", "kind": "hll", "sparse": 20, "dense": 12, "null": 4, "precisions": {"12": 32}, "folded": 0}
    assert (summary["rows"], summary["rejected"], summary["columns"][0]) == (36, 0, tally)
    assert db.rows(summary["next_query"]) == [[10036, 6252]]
    assert db.value("SELECT toTypeName(band) FROM t LIMIT 1") == "Nullable(Int64)"


@pytest.mark.parametrize("path", [file["path"] for file in EXPECTED["files"] if not file["intact"]])
def test_destroyed_export(db, path):
    message = refusal(db, EXPORTS / path, *BOTH)
    assert all(part in message for part in [path, "row 1", "column hll", "Hive's JSON format", "to_base64"])
    assert db.rows("SHOW TABLES") == []


@pytest.mark.parametrize("path", ["presto-gzip.parquet", "trino-zlib.orc", "imitation-cli.csv.gz"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_standard_input(db, path, compress):
    data = (EXPORTS / path).read_bytes()
    load(db, "-", *BOTH, stdin=compress(gzip.decompress(data) if path.endswith(".gz") else data))
    assert_holds_the_export(db)


@pytest.mark.parametrize("output", ["CSVWithNames", "TSVWithNames", "JSONEachRow"])
def test_zstd(server, db, output):
    load(db, EXPORTS / "presto-gzip.parquet", *BOTH, table="source")
    name = f"{db.settings['database']}.zst"
    select = "SELECT * REPLACE (hex(hll) AS hll, hex(khll) AS khll) FROM source"
    db.raw(f"INSERT INTO FUNCTION file('{name}', {output}) {select}")
    load(db, server.folder / "clickhouse-data/user_files" / name, *BOTH, "--null", "\\N")
    assert_holds_the_export(db)


def test_a_folder_as_the_engines_leave_it(db, tmp_path):
    folder = shutil.copytree(EXPORTS / "trino-partitioned-zstd-parquet", tmp_path / "a=b" / "table")
    for marker in ["_SUCCESS", ".part-0.crc", "dt=1995-05-30/.trinoSchema", "_temporary/0/x", "dt=1995-05-30_$folder$"]:
        (folder / marker).parent.mkdir(exist_ok=True, parents=True)
        (folder / marker).write_text("junk")
    (folder / "dt=1995-05-30/empty").touch()
    assert "--ignore-temporary" in refusal(db, folder, *BOTH) and db.value("EXISTS t") == 0
    load(db, folder, folder / "dt=1995-05-31", *BOTH, "--ignore-temporary")
    assert_holds_the_export(db)
    assert [row[:2] for row in db.rows("DESCRIBE t")][0] == ["dt", "Date32"]
    assert len(db.rows("DESCRIBE (SELECT * FROM t)")) == 6

    shutil.rmtree(folder / "_temporary")
    (folder / "_delta_log").mkdir()
    assert "Delta" in refusal(db, folder, *BOTH)


def test_partition_values(db, tmp_path):
    for folder in ["zip=02134/at=a%2Fb%3A c", "zip=10001/at=__HIVE_DEFAULT_PARTITION__"]:
        write_csv(tmp_path / folder / "0", ["hll"], [[hll(db, 3)]])
    load(db, tmp_path, "--hll", "hll")
    assert db.rows("SELECT zip, at FROM t ORDER BY zip") == [["02134", "a/b: c"], ["10001", None]]
    load(db, tmp_path / "zip=02134", "--hll", "hll", table="one")
    assert db.rows("SELECT zip FROM one") == [["02134"]]


def respell(form):
    return lambda rows: [[date.fromisoformat(row[0]).strftime(form), *row[1:]] for row in rows]


def encode(how):
    return lambda rows: [[how(cell) if isinstance(cell, bytes) else cell for cell in row] for row in rows]


SAVED_AS = {
    "semicolons": {"delimiter": ";"},
    "tabs": {"delimiter": "\t"},
    "quoted tabs": {"delimiter": "\t", "quoting": csv.QUOTE_ALL},
    "pipes": {"delimiter": "|", "lineterminator": "\n"},
    "title": {"text": lambda text: "Daily uniques, May\r\n\r\n" + text},
    "empty rows": {"text": lambda text: text.replace("\r\n", "\r\n,,,,,\r\n\r\n")},
    "trailing separators": {"text": lambda text: text.replace("\r\n", ",\r\n")},
    "joined": {"rows": lambda rows: [*rows[:9], COLUMNS, *rows[9:]]},
    "letter case": {"text": lambda text: text.replace("hll,khll", " HLL ,Khll", 1)},
    "byte order mark": {"encoding": "utf-8-sig"},
    "utf-16": {"encoding": "utf-16", "delimiter": "\t"},
    "day first": {"rows": respell("%d/%m/%Y")},
    "month first": {"rows": respell("%m/%d/%y")},
    "month names": {"rows": respell("%d-%b-%Y")},
    "hex": {"rows": encode(lambda cell: "0x" + cell.hex())},
    "wrapped base64": {"rows": encode(lambda cell: base64.encodebytes(cell).decode())},
    "NULL": {"rows": lambda rows: [["NULL" if cell is None else cell for cell in row] for row in rows]},
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_csv_as_users_save_it(db, tmp_path, name):
    dialect = dict(SAVED_AS[name])
    change_rows, change_text = dialect.pop("rows", list), dialect.pop("text", str)
    encoding = dialect.pop("encoding", "utf-8")
    path = write_csv(tmp_path / "f", COLUMNS, change_rows([list(row.values()) for row in golden_rows()]), **dialect)
    path.write_bytes(change_text(path.read_bytes().decode()).encode(encoding))
    load(db, path, *BOTH)
    assert_holds_the_export(db)


def test_ambiguous_dates(db, tmp_path):
    path = write_csv(tmp_path / "f", ["dt", "hll"], [["01/01/2024", ""], ["01/02/2024", ""]])
    assert "row 2 (line 3): 01/02/2024 is an ambiguous date" in refusal(db, path, "--hll", "hll")
    load(db, path, "--hll", "hll", "--date-format", "%d/%m/%Y")
    assert db.value("SELECT max(dt) FROM t") == "2024-02-01"


def test_text_gets_the_types_that_lose_nothing(db, tmp_path):
    columns = {
        "Int64": ["-9223372036854775808", "7"],
        "Float64": ["1", "2.5"],
        "Bool": ["true", "false"],
        "DateTime64(6, 'UTC')": ["2024-01-31 10:00:00.123456", "2024-01-31 00:00:00.000000"],
        "String zip": ["10001", "02134"],
        "String code": ["100", "12E3"],
        "String id": ["1", "18446744073709551616"],
        "String date": ["2024-01-31", "9999-12-31"],
    }
    # The value that decides comes long after the first.
    rows = [[values[index > 2000] for values in columns.values()] + [""] for index in range(2002)]
    load(db, write_csv(tmp_path / "f", [*columns, "hll"], rows), "--hll", "hll")
    for name, values in columns.items():
        [[kind, stored]] = db.rows(f"SELECT any(toTypeName(`{name}`)), groupUniqArray(toString(`{name}`)) FROM t")
        assert (kind, set(stored)) == (f"Nullable({'String' if 'String' in name else name})", set(values))


TYPED = """toInt8(-1) AS i8, toInt32(5) AS i32, toFloat32(1.5) AS f, true AS b, toDecimal128('1.25', 2) AS d,
    toDate32('1960-01-02') AS day, toDateTime64('2024-01-31 10:00:00.123', 6, 'UTC') AS at, 'é\\xff' AS `a.b`,
    ['x', NULL] AS list, map('k', toInt64(1)) AS m, map(toInt32(7), [toDate32('2024-01-31')]) AS by_number,
    CAST((1, 'y'), 'Tuple(p Int32, `q r` String)') AS r"""


@pytest.mark.parametrize("output", ["Parquet", "ORC"])
def test_typed_columns_also_through_a_reject_file(db, tmp_path, output):
    select = f"SELECT {TYPED}, if(number = 0, prestoHLLEmpty(), 'bad') AS hll FROM numbers(2) FORMAT {output}"
    as_binary = {f"output_format_{output.lower()}_string_as_string": 0}
    (tmp_path / "f").write_bytes(db.raw(select.replace("'é\\xff'", "'é'"), output_format_orc_compression_method="zlib"))
    assert load(db, tmp_path / "f", "--hll", "hll", "--rejects", tmp_path / "bad")["rejected"] == 1
    (tmp_path / "bad").write_text((tmp_path / "bad").read_text().replace('"bad"', '"AgwBAIAAAAA="'))
    load(db, tmp_path / "bad", "--hll", "hll", "--append")
    assert db.raw("SELECT * EXCEPT hll FROM t") == 2 * db.raw(f"SELECT {TYPED}".replace("\\xff", ""))
    load(db, tmp_path / "f", "--hll", "hll", "--rejects", tmp_path / "bad")
    assert db.value("SELECT count() FROM t") == 2

    (tmp_path / "g").write_bytes(db.raw(f"SELECT 'é\\xff' AS s, 'bad' AS hll FORMAT {output}", **as_binary))
    load(db, tmp_path / "g", "--hll", "hll", "--rejects", tmp_path / "worse", table="bytes")
    (tmp_path / "worse").write_text((tmp_path / "worse").read_text().replace('"bad"', "null"))
    load(db, tmp_path / "worse", "--hll", "hll", table="bytes")
    assert db.rows("SELECT hex(s) FROM bytes") == [["C3A9FF"]]


def test_files_whose_columns_changed_over_the_years(db, tmp_path):
    (tmp_path / "old").write_bytes(db.raw("SELECT toInt32(1) AS n, '' AS hll FORMAT Parquet"))
    (tmp_path / "recent").write_bytes(db.raw("SELECT '' AS HLL, toInt64(1e10) AS n, 'x' AS added FORMAT Parquet"))
    load(db, tmp_path, "--hll", "hll")
    assert db.rows("SELECT n, added FROM t ORDER BY n") == [[1, None], [10**10, "x"]]


def test_bytes_of_a_fixed_length(db):
    load(db, "-", "--hll", "hll", stdin=db.raw("SELECT toFixedString('a\\xff', 2) AS v, '' AS hll FORMAT Parquet"))
    assert db.value("SELECT hex(v) FROM t") == "61FF"


def test_json_that_leaves_out_nulls(db, tmp_path):
    (tmp_path / "late").write_text('{"id": 1}\n' * 1000 + '{"id": 2, "hll": "AgwBAIAAAAA="}')
    assert presto_sketch("merge", tmp_path, "--column", "hll")[0] == "AgwBAIAAAAA=\n"
    (tmp_path / "never").write_text('{"id": 3, "users": "AgwBAIAAAAA="}')
    assert "never has no column hll" in presto_sketch("merge", tmp_path, "--column", "hll", status=1)[1]
    assert load(db, tmp_path, "--hll", "hll")["warnings"] == [f"no row of {tmp_path}/never has a field hll"]


BROKEN = {
    "no header": (b"1\x01AgwAAA==\n", "name its fields with --columns"),
    "short row": (b"a,hll\n1,\n2\n", "line 3: 1 field(s), but there are 2 columns"),
    "long row": (b"a,hll\n1,,3\n", "line 2: field 3 has a value, but no name"),
    "open quote": (b'hll,a\n,1\n,"2\n,3\n', "line 3: a quote is opened and never closed"),
    "repeated name": (b"a,A,hll\n1,2,\n", "two columns are named A"),
    "repeated member": (b'{"a": 1, "a": 2, "hll": null}', "two columns are named a"),
    "json": (b'{"hll": null}\n{"hll":\n', "line 2: expected a whole JSON object"),
    "other column": (b'{"users": null}\n', "has no column hll; its columns are users"),
    "avro": (b"Obj\x01....", "this is Avro"),
    "empty": (b"", "no rows"),
    "cut parquet": ((EXPORTS / "presto-gzip.parquet").read_bytes()[:-100], "cannot read this as Parquet"),
    "cut orc": ((EXPORTS / "presto-zlib.orc").read_bytes()[:-100], "cannot read this as ORC"),
    "cut gzip": ((EXPORTS / "imitation-cli.csv.gz").read_bytes()[:-100], "input"),
    "endless row": (gzip.compress(b'hll\n"' + b"A" * 270_000_000, 1), "line 2: the row is longer than the limit"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_file(db, name):
    data, cause = BROKEN[name]
    assert cause in refusal(db, "-", "--hll", "hll", stdin=data)
    assert db.rows("SHOW TABLES") == []
