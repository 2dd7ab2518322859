"""Files as the engines and other tools really write them. Each gives the right rows, or a message that says why not."""

import base64
import bz2
import gzip
import json
import re
import struct
import subprocess
import zlib

import pytest

from cli import EXECUTABLE, hll, load, refusal, verified
from harness import GOLDEN

pytestmark = pytest.mark.sampled(5)

CASES = [json.loads(line) for line in (GOLDEN / "inputs.jsonl").read_text().splitlines()]
# Where a case allows either, these are refused and the others are loaded.
REFUSED = ["stray-quotes.csv", "spark-escape.csv", "thousands.csv", "total-row.csv", "array.json"]
REFUSED += ["wall-clock.parquet", "summer-2100.orc", "nanoseconds.orc", "units-row.csv", "nan.jsonl"]
REFUSED += ["extremes.parquet", "old-decimal.orc", "private-field.parquet", "paths.tsv", "bytes"]
S = "AgwBAEI0ICE="


def saved(folder, content):
    (folder / "f").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [folder / "f", "--hll", "users"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["source"])
def test_recorded_case(db, case):
    source = [GOLDEN / "inputs" / case["source"], "--hll", "users", *case.get("flags", [])]
    if "create" in case:
        db.raw(case["create"])
    if "rows" not in case or case["source"] in REFUSED and "--skip" not in source:
        assert re.search(case.get("refusal") or case["warning"], refusal(db, *source), re.IGNORECASE)
        assert db.value("SELECT count() FROM t" if "create" in case else "EXISTS t") == 0
    else:
        has_rows = load(db, *source)["rows"] > 0
        assert db.rows(case["select"]) == case["rows"]
        assert verified(db, *source, status=int(not has_rows))["equal"] == has_rows


@pytest.mark.parametrize(
    ("text", "flags", "values"),
    [
        (f'a,users\n"27\\" tv",{S}\n"x\\\\",{S}', ["--escape", "\\"], ['27" tv', "x\\"]),
        (f"a;users\nZürich;{S}".encode("cp1252"), ["--encoding", "windows-1252"], ["Zürich"]),
        (f"a\tusers\n東京\t{S}".encode("utf-16-le"), ["--encoding", "utf-16le"], ["東京"]),
        (f'a,users\n,{S}\nx,{S}\n"",{S}\n', [], ["", "x", None]),
        (f"a,users\n,{S}\nx,{S}\n", [], ["", "x"]),
        (f"users,\nx,{S}\n", ["--columns", "a,users"], ["users", "x"]),
        (f"A,USERS\nx,{S}\n", ["--columns", "a,users"], ["x"]),
        (f'a,users\n"two,\nlines",{S}\n', [], ["two,\nlines"]),
        (f"a,users\nTotal,\nx,{S}\n", [], ["Total", "x"]),
        (f"a,users\n2024-07-01 12:00:00 Europe/Paris,{S}\n", [], ["2024-07-01 10:00:00.000000"]),
        (f"a,users\n2024-07-01 12:00:00-07,{S}\n", [], ["2024-07-01 19:00:00.000000"]),
        (f"a,users\n2024-11-03 01:30:00 America/New_York,{S}\n", [], ["2024-11-03 01:30:00 America/New_York"]),
    ],
)
def test_text_arrives_unchanged(db, tmp_path, text, flags, values):
    load(db, *saved(tmp_path, text), *flags)
    assert [row[0] for row in db.rows("SELECT * EXCEPT users FROM t ORDER BY 1")] == values


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f'a,users\n"red,{S}\nhats,{S}\n27",{S}\n', "line 2: a quote is opened and takes in"),
        ('a,users\n\n\n"a\n\n\n', "line 4: a quote is opened and never closed"),
        (f'a;users\r\nx;{S}\r\n"blue" jeans;{S}\r\n', "line 3: a quoted field goes on"),
        (f"a\tn\tusers\nx\t1\t{S}\n\tGrand total\t\n\n", "line 3: the last row"),
        (f"a,users\nx,{S}\nZürich,{S}".encode("cp1252"), "(line 3): the text is not UTF-8"),
        (f'{{"a": "ü", "users": "{S}"}}'.encode("cp1252"), "line 1: it is not UTF-8"),
        (f"a,users\nx,{S}".encode("utf-16-le"), "For UTF-16, add --encoding"),
        (b"\0\0\0\x20\0\0\0\x05hello", "this is not text"),
        (bytes(range(11, 256)), "this is not text"),
        (gzip.compress(f"a,users\nx,{S}\n".encode(), mtime=0)[:-9], "copy or export it again"),
        (zlib.compress(f"x\x01{S}\n".encode() * 999)[:-9], "deflate"),
    ],
)
def test_text_that_would_change_is_refused(db, tmp_path, text, said):
    assert said in refusal(db, *saved(tmp_path, text), *["--columns", "a,users"] * (said == "deflate"))
    assert db.value("EXISTS t") == 0


@pytest.mark.parametrize(("null", "values"), [("\\N", [None, "\\N", ""]), ("", ["\\N", "\\N", None])])
def test_a_backslash_and_n_in_csv(db, tmp_path, null, values):
    source = saved(tmp_path, f'id,note,users\n1,\\N,\\N\n2,"\\N",{S}\n3,,{S}\n')
    assert "line 2: column note: \\N may be NULL or text" in refusal(db, *source) and db.value("EXISTS t") == 0
    load(db, *source, "--null", null)
    assert [note for [note] in db.rows("SELECT note FROM t ORDER BY id")] == values
    assert load(db, *source, "--skip", "note", table="u")["rows"] == 3


def test_a_column_of_bytes_says_so_for_the_translator(db, tmp_path):
    for name, source in [("t", "trino-snappy.parquet"), ("u", "trino-zlib.orc")]:
        load(db, GOLDEN / "exports" / source, "--hll", "hll", table=name)
        assert [row[0] for row in db.rows(f"DESCRIBE {name}") if row[4] == "varbinary"] == ["khll"]


def test_bytes_as_python_and_duckdb_print_them(db, tmp_path):
    sketches = [hll(db, count) for count in (1, 400, 9000)]

    def duckdb(sketch):
        return "".join(
            chr(byte) if 32 <= byte < 127 and chr(byte) not in "\\'\"" else f"\\x{byte:02X}" for byte in sketch
        )

    cells = [spell(sketch) for sketch in sketches for spell in (repr, duckdb, lambda it: repr(bytearray(it)))]
    load(db, *saved(tmp_path, "users\n" + "".join('"' + cell.replace('"', '""') + '"\n' for cell in cells)))
    assert db.rows("SELECT lower(hex(users)), count() FROM t GROUP BY 1 ORDER BY length(any(users))") == [
        [sketch.hex(), 3] for sketch in sketches
    ]


def test_hives_nested_values(db, tmp_path):
    db.raw("""CREATE TABLE t (a Array(Nullable(String)), m Map(String, Array(Int8)), p Tuple(x Int8, y Date),
        users String) ORDER BY p""")
    text = f"one\x01k\x031\x042\x02j\x03\x011\x022024-03-01\x01{S}\n\\N\x02 b\x01\x012\x022024-03-02\x01{S}\n"
    load(db, *saved(tmp_path, text), "--columns", "a,m,p,users")
    assert db.rows("SELECT a, m, toString(p) FROM t ORDER BY p") == [
        [["one"], {"k": [1, 2], "j": []}, "(1,'2024-03-01')"],
        [[None, " b"], {}, "(2,'2024-03-02')"],
    ]
    summary = load(db, *saved(tmp_path, text), "--columns", "a,m,p,users", table="raw")
    assert len(summary["warnings"]) == 3 and "Hive's arrays" in summary["warnings"][0]


def hadoop(text, compress):
    """Blocks of two chunks each."""
    blocks = [text[at : at + 24] for at in range(0, len(text), 24)]
    chunks = [[compress(half) for half in (block[:12], block[12:]) if half] for block in blocks]
    sized = [b"".join(struct.pack(">I", len(chunk)) + chunk for chunk in both) for both in chunks]
    return b"".join(struct.pack(">I", len(block)) + rest for block, rest in zip(blocks, sized, strict=True))


@pytest.mark.parametrize(
    "compress",
    [
        lambda text: zlib.compress(text[:99]) + zlib.compress(text[99:]),
        lambda text: zlib.compress(text, 1),
        lambda text: bz2.compress(text[:99]) + bz2.compress(text[99:]),
        lambda text: hadoop(text, lambda part: bytes([len(part), (len(part) - 1) << 2]) + part),
        lambda text: hadoop(text, lambda part: bytes([len(part) << 4]) + part),
        lambda text: text,
    ],
    ids=["deflate", "fast deflate", "bzip2", "snappy", "lz4", "text that starts as deflate does"],
)
def test_compression(db, tmp_path, compress):
    text = "".join(f"x\x01{number}\x01{S}\n" for number in range(999)).encode()
    load(db, *saved(tmp_path, compress(text)), "--columns", "a,n,users")
    assert db.rows("SELECT count(), sum(n) FROM t") == [[999, 998 * 999 // 2]]


def test_a_footer_that_counts_no_rows(db, tmp_path):
    whole = db.raw(f"SELECT unhex('{base64.b64decode(S).hex()}') AS users FROM numbers(3) FORMAT Parquet")
    # The count, 3, is the field before the list of row groups.
    assert whole.count(b"\x16\x06\x19\x1c") == 1
    assert load(db, *saved(tmp_path, whole.replace(b"\x16\x06\x19\x1c", b"\x16\x00\x19\x1c")))["rows_added"] == 3


def test_an_integer_is_never_rounded(db):
    db.raw("CREATE TABLE t (n Float32, users String) ORDER BY ()")
    assert '"123456789" does not fit Float32' in refusal(
        db, GOLDEN / "inputs/mixed-types", "--hll", "users", "--skip", "dt"
    )


def test_logical_types(db):
    source = [GOLDEN / "inputs/logical-types.parquet", "--hll", "users"]
    load(db, *source)
    assert db.rows("SELECT uuid, half, toTypeName(wide), toString(wide), time, toString(later[1]) FROM t") == [
        ["00112233-4455-6677-8899-aabbccddeeff", 1.5, "Nullable(Decimal(50, 2))", "1" * 45 + ".25", "10:20:30"]
        + ["2280-01-01 00:00:00.000000"]
    ]


@pytest.mark.parametrize("codec", ["none", "zlib", "snappy", "zstd", "lz4"])
def test_orc_whose_strings_are_bytes(db, tmp_path, codec):
    select = "SELECT number AS n, prestoHLL(number) AS users FROM numbers(99) GROUP BY n"
    load(db, *saved(tmp_path, db.raw(f"{select} FORMAT ORC", output_format_orc_compression_method=codec)))
    assert db.rows("SELECT n, hex(users) FROM t ORDER BY n") == db.rows(
        f"SELECT n, hex(users) FROM ({select}) ORDER BY n"
    )


def test_orc_from_a_zone_with_no_name(db, tmp_path):
    select = f"SELECT toDateTime64('2024-03-01 10:00:00', 3, 'UTC') AS at, '{S}' AS users FORMAT ORC"
    whole = db.raw(
        select, output_format_orc_compression_method="none", output_format_orc_writer_time_zone_name="Etc/GMT-8"
    )
    assert b"Etc/GMT-8" in whole
    load(db, *saved(tmp_path, whole.replace(b"Etc/GMT-8", b"GMT+08:00")))
    load(db, *saved(tmp_path, whole), table="named")
    assert db.value("SELECT toString(at) FROM t") == db.value("SELECT toString(at) FROM named")


@pytest.mark.parametrize("output", ["ORC", "Parquet"])
def test_each_damaged_byte_ends_in_a_message_or_in_nothing(db, tmp_path, output):
    plain = {f"output_format_{output.lower()}_compression_method": "none"}
    whole = db.raw(f"SELECT [number] AS a, (1, 'x') AS p, '{S}' AS users FROM numbers(3) FORMAT {output}", **plain)
    for at in range(4, len(whole)):
        (tmp_path / "f").write_bytes(whole[:at] + bytes([[0, 1, 255][at % 3]]) + whole[at + 1 :])
        done = subprocess.run(
            [EXECUTABLE, "merge", tmp_path / "f", "--column", "users"], capture_output=True, timeout=60
        )
        assert done.returncode in (0, 1) and b"panicked" not in done.stderr, (at, done.stderr)


def test_a_databricks_task_that_was_not_committed(db, tmp_path):
    (tmp_path / "_committed_1").write_text('{"added": ["part-0-tid-1-a"], "removed": []}')
    (tmp_path / "part-0-tid-1-a").write_text(f"users\n{S}")
    assert load(db, tmp_path, "--hll", "users")["rows"] == 1
    (tmp_path / "part-0-tid-1-b").write_text(f"users\n{S}")
    assert "part-0-tid-1-b, or did not commit" in refusal(db, tmp_path, "--hll", "users")
