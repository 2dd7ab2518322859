"""ClickHouse has no NULL array, map or tuple. One is loaded as empty only with --null-as-empty."""

import io
import json

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from cli import counts, load, presto_sketch, refusal, tables, target, verified

FLAG = "--null-as-empty"
NUMBERS = pa.list_(pa.int64())
# The type, values that only look like the one that stops the import, that one, and what it becomes.
CASES = {
    "array": (NUMBERS, [[], [None, 1]], None, "[]"),
    "map": (pa.map_(pa.string(), pa.int64()), [{}, {"k": None, "l": 1}], None, "{}"),
    "struct": (pa.struct({"n": pa.int64()}), [{"n": None}, {"n": 1}], None, "(NULL)"),
    "in an array": (pa.list_(NUMBERS), [[[]], [[1]]], [[1], None], "[[1],[]]"),
    "in a map": (pa.map_(pa.string(), NUMBERS), [{"k": []}, {"k": [1]}], {"k": None}, "{'k':[]}"),
    "in a struct": (pa.struct({"n": NUMBERS}), [{"n": []}, {"n": [1]}], {"n": None}, "([])"),
}


def rows_of(values, of):
    return pa.table({"id": range(len(values)), "c": pa.array(values, of)})


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("write", [pq.write_table, pa.orc.write_table], ids=["Parquet", "ORC"])
def test_only_a_null_stops_the_import(db, tmp_path, write, case):
    (of, sound, null, emptied), path = CASES[case], tmp_path / "f"
    write(rows_of(sound, of), path)
    assert load(db, path, table="sound")["rows_added"] == 2

    write(rows_of([*sound, null], of), path)
    for flags in [], ["--rejects", tmp_path / "bad"]:
        said = refusal(db, path, *flags)
        assert "row 3, column c: " in said and FLAG in said and tables(db) == ["_presto_ledger_sound", "sound"]
    load(db, path, FLAG)
    assert db.value("SELECT toString(c) FROM t WHERE id = 2") == emptied
    assert FLAG in presto_sketch("verify", path, *target(db), status=1)[1]
    assert verified(db, path, FLAG)["equal"]


@pytest.mark.parametrize("row", [{"id": 2, "c": None}, {"id": 2}], ids=["null", "absent"])
def test_json(db, tmp_path, row):
    (tmp_path / "f").write_text(f"{json.dumps({'id': 1, 'c': [1]})}\n{json.dumps(row)}\n")
    load(db, tmp_path / "f", table="as_text")
    assert db.rows("SELECT id, c FROM as_text ORDER BY id") == [[1, "[1]"], [2, None]]
    source = [tmp_path / "f", "--types", "c Array(Int64)"]
    assert FLAG in refusal(db, *source)
    load(db, *source, FLAG)
    assert db.rows("SELECT id, c FROM t ORDER BY id") == [[1, [1]], [2, []]]


def add_day(folder, day, rows):
    (folder / f"day={day}").mkdir()
    pq.write_table(rows, folder / f"day={day}/f")


def test_adding_the_flag_loads_no_file_again(db, tmp_path):
    add_day(tmp_path, 1, rows_of([[1]], NUMBERS))
    load(db, tmp_path)
    add_day(tmp_path, 2, rows_of([[2], None], NUMBERS))
    assert FLAG in refusal(db, tmp_path)
    assert counts(load(db, tmp_path, FLAG)) == (2, 1, 0)


@pytest.mark.parametrize("later", [{"s": [{"n": 2}], "c": [[2]]}, {"s": [{"n": 2, "c": [2]}]}], ids=["column", "field"])
def test_earlier_rows_of_a_new_one(db, tmp_path, later):
    add_day(tmp_path, 1, pa.table({"s": [{"n": 1}]}))
    load(db, tmp_path)
    add_day(tmp_path, 2, pa.table(later))
    before = db.rows("DESCRIBE t")
    said = refusal(db, tmp_path, "--add-columns")
    assert "earlier rows" in said and FLAG in said and db.rows("DESCRIBE t") == before
    assert counts(load(db, tmp_path, "--add-columns", FLAG)) == (1, 1, 0)


def test_the_server_cannot_show_that_there_is_none(db, store):
    file = io.BytesIO()
    pq.write_table(rows_of([[1], None], NUMBERS), file)
    source = [store.put(f"{store.prefix}/f", file.getvalue()), "--on-server"]
    said = refusal(db, *source)
    assert "column c: " in said and FLAG in said and tables(db) == []
    assert load(db, *source, "--skip", "c", table="without")["rows_added"] == 2
    load(db, *source, FLAG)
    assert db.rows("SELECT id, c FROM t ORDER BY id") == [[0, [1]], [1, []]]
