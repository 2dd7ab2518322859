"""`sync` and `status` with folders for sources, and the file that they read. test_sync_live.py has queries."""

import datetime
import json
import shutil

import pytest

from cli import dated, ids, load, presto_sketch, refusal, run_advised, stops, write_csv
from engines import fresh_database
from harness.clickhouse import QueryError, free_ports
from relay import Relay

S = "AgwAAA=="


def settings(path, db, *tables, url=None, user=None):
    head = f'[clickhouse]\nurl = "{url or db.url}"\ndatabase = "{db.settings["database"]}"\nretries = 0\n'
    head += f'user = "{user}"\n' if user else ""
    (path / "s.toml").write_text(head + "".join(f"\n[[table]]\n{table}\n" for table in tables))
    return path / "s.toml"


def entry(name, *more):
    return "\n".join([f'name = "{name}"', f'source = "{name}"', 'day = "dt"', 'hll = ["hll"]', *more])


def write(folder, ids_by_day):
    for day, some in ids_by_day.items():
        write_csv(folder / f"dt=2024-03-{day:02}/f", ["id", "hll"], [[id, S] for id in some])


def run(command, file, *flags, status=0):
    lines = presto_sketch(command, file, *flags, "--json", status=status)[0].splitlines()
    return {it["table"]: it for it in map(json.loads, lines)}


def test_a_day_that_stops_holds_back_nothing_else(both, tmp_path):
    file = settings(tmp_path, both, entry("t"), entry("u", 'key = ["dt", "id"]'))
    for name in "tu":
        write(tmp_path / name, {1: [1], 2: range(100, 120), 3: [3], 4: [4]})
    assert [it["rows_added"] for it in run("sync", file).values()] == [23, 23]
    output, said = presto_sketch("sync", file)
    assert said == "" and [line.split("; ")[:3] for line in output.splitlines()] == [
        [f"{name}: ok", "0 rows came, and 0 went", "newest day 2024-03-04"] for name in "tu"
    ]

    # Retention takes the first day, and the third is retracted.
    for day in 1, 3:
        shutil.rmtree(tmp_path / f"t/dt=2024-03-0{day}")
    write(tmp_path / "t", {2: [2], 4: [40], 5: [5]})
    write(tmp_path / "u", {5: [5]})
    assert run("sync", file, "--dry-run", status=3)["t"]["steps"] and len(ids(both)) == 23
    results = run("sync", file, status=3)
    assert [(it["status"], it["rows_added"], it["rows_deleted"]) for it in results.values()] == [(3, 2, 2), (0, 1, 0)]
    assert ids(both) == [1, 5, 40, *range(100, 120)]

    [stop] = run("status", file)["t"]["last_run"]["stops"]
    assert stop["remedies"][0]["command"] in presto_sketch("status", file, "--table", "t")[0]
    run_advised(stop["remedies"][0]["command"])
    assert run("sync", file, "--table", "t")["t"]["status"] == 0 and ids(both) == [1, 2, 5, 40]


@pytest.mark.parametrize("more", [[], ['key = ["dt", "id"]']], ids=["rows", "roll-up"])
def test_the_table_that_it_creates(db, tmp_path, more):
    dated(tmp_path / "t/f", {1: [1]})
    run("sync", settings(tmp_path, db, entry("t", 'skip = ["n"]', *more)))
    table = "FROM system.tables WHERE database = currentDatabase() AND name = 't'"
    assert db.rows(f"SELECT left(sorting_key, 2), partition_key {table}") == [["dt", "toYYYYMM(dt)"]]
    assert db.value("SELECT any(toTypeName(dt)) FROM t") == "Date32"
    with pytest.raises(QueryError, match="Write other rows to a second table"):
        db.raw("INSERT INTO t (dt, id) VALUES ('2024-03-01', 2)")
    # Only a comparison in a staging table, which has that constraint too, shows that this is the same day.
    write_csv(tmp_path / "t/f", ["hll", "n", "id", "dt"], [[S, 1, 1, "2024-03-01"]])
    assert run("sync", tmp_path / "s.toml")["t"]["rows_added"] == 0


def test_a_value_that_was_changed_fails_every_night_until_it_is_repaired(db, tmp_path):
    file = settings(tmp_path, db, entry("t"))
    write(tmp_path / "t", {1: [1]})
    run("sync", file)
    db.raw("ALTER TABLE t UPDATE id = 9 WHERE 1", mutations_sync=1)
    write_csv(tmp_path / "t/dt=2024-03-01/late", ["id", "hll"], [[2, S]])
    for _ in range(2):
        [stop] = run("sync", file, status=3)["t"]["stops"]
        assert stop["causes"] == [{"cause": "table_differs"}]
    run_advised(stop["remedies"][0]["command"])
    assert run("sync", file)["t"]["status"] == 0 and ids(db) == [1, 2]


def test_all_verifies_files_that_have_not_changed_and_names_the_days_that_it_keeps(db, tmp_path):
    file = settings(tmp_path, db, entry("t"))
    write(tmp_path / "t", {1: [1], 2: [2], 3: [3], 4: [4]})
    run("sync", file)
    shutil.rmtree(tmp_path / "t/dt=2024-03-01")
    write(tmp_path / "t", {2: []})
    kept = "the table keeps days that are older than any that the source has: "
    assert f"{kept}dt=2024-03-01, dt=2024-03-02" in run("sync", file)["t"]["warnings"]
    db.raw("ALTER TABLE t UPDATE id = 9 WHERE id = 3", mutations_sync=1)
    result = run("sync", file, "--all", status=3)["t"]
    assert f"{kept}dt=2024-03-01, dt=2024-03-02" in result["warnings"]
    run_advised(result["stops"][0]["remedies"][0]["command"])
    assert run("sync", file, "--all")["t"]["status"] == 0 and ids(db) == [1, 2, 3, 4]


def test_a_day_that_is_kept_is_named_once_each_time_that_it_goes(db, tmp_path):
    file = settings(tmp_path, db, entry("t"))
    write(tmp_path / "t", {1: [1], 2: [2]})
    kept = "the table keeps days that are older than any that the source has: dt=2024-03-01"
    for _ in range(2):
        run("sync", file)
        (tmp_path / "t/dt=2024-03-01").rename(tmp_path / "away")
        assert [run("sync", file)["t"]["warnings"] for _ in range(2)] == [[kept], []] and ids(db) == [1, 2]
        (tmp_path / "away").rename(tmp_path / "t/dt=2024-03-01")


@pytest.mark.parametrize("cure", ["the advised command", "DROP COLUMN"])
def test_a_column_that_the_source_has_dropped(db, tmp_path, cure):
    file = settings(tmp_path, db, entry("t"))
    write_csv(tmp_path / "t/dt=2024-03-01/f", ["id", "country", "hll"], [[1, "NL", S]])
    run("sync", file)
    write(tmp_path / "t", {1: [1]})
    for _ in range(2):
        [stop] = run("sync", file, status=3)["t"]["stops"]
        assert stop["causes"] == [{"cause": "file_lacks_columns", "columns": ["country"]}]
    if cure == "DROP COLUMN":
        db.raw("ALTER TABLE t DROP COLUMN country")
    else:
        run_advised(stop["remedies"][0]["command"])
        assert db.rows("SELECT country FROM t") == [[None]]
    assert run("sync", file)["t"]["status"] == 0 and ids(db) == [1]


def test_a_source_that_was_copied_to_a_new_place(db, tmp_path):
    write(tmp_path / "old", {1: [1], 2: [2]})
    write(tmp_path / "t", {1: [1], 2: [20]})
    for table in "t", "u":
        load(db, tmp_path / "old", "--hll", "hll", table=table)
    [stop] = stops(db, tmp_path / "t", "--hll", "hll", "--replace", table="u")
    run_advised(stop["remedies"][0]["command"])
    assert ids(db, "u") == [1, 2, 20]

    write(tmp_path / "elsewhere", {1: [10]})
    load(db, tmp_path / "elsewhere", "--hll", "hll", "--append")
    run("sync", settings(tmp_path, db, entry("t")))
    assert ids(db) == [1, 20]


def test_each_exit_status(db, tmp_path):
    yesterday = datetime.datetime.now(datetime.timezone.utc).date() - datetime.timedelta(1)
    write(tmp_path / "stale", {1: [1]})
    write_csv(tmp_path / f"fresh/dt={yesterday}/f", ["hll"], [[S]])
    write_csv(tmp_path / "bad/dt=2024-03-01/f", ["hll"], [["AgwB"]])
    write_csv(tmp_path / "empty/dt=2024-03-01/f", ["hll"], [])
    tables = [entry("stale", "fresh = 2"), entry("fresh", "fresh = 2"), entry("bad"), entry("empty")]
    results = run("sync", settings(tmp_path, db, *tables), status=3)
    assert [it["status"] for it in results.values()] == [4, 0, 3, 3] and "malformed" in results["bad"]["error"]
    run("sync", settings(tmp_path, db, *tables[:2]), status=4)
    assert "no table other" in presto_sketch("sync", tmp_path / "s.toml", "--table", "other", status=2)[1]

    write(tmp_path / "stale", {2: [2]})
    with Relay(db.url, 1, "instead") as relay:
        results = run("sync", settings(tmp_path, db, *tables, url=relay.url), status=1)
    assert [it["status"] for it in results.values()] == [1, 0, 3, 3]
    assert run("status", settings(tmp_path, db, *tables))["stale"]["incomplete_days"] == ["dt=2024-03-02"]
    nowhere = f"http://127.0.0.1:{free_ports(1)[0]}"
    assert len(run("sync", settings(tmp_path, db, *tables, url=nowhere), status=1)) == 4


def test_status_needs_only_select(own_server, tmp_path):
    db = fresh_database(own_server)
    write(tmp_path / "t", {1: [1, 2]})
    run("sync", settings(tmp_path, db, entry("t")))
    db.raw("CREATE USER reader SETTINGS readonly = 1")
    db.raw("GRANT SELECT ON * TO reader")
    first, second = presto_sketch("status", settings(tmp_path, db, entry("t"), entry("u"), user="reader"))[
        0
    ].splitlines()
    assert first.startswith("t: newest day 2024-03-01; last run 20") and first.endswith("ok; 2 rows came, and 0 went")
    assert second == "u: not loaded yet"


@pytest.mark.parametrize(
    ("table", "line", "message"),
    [
        (entry("t", "hl = []"), 11, "there is no key hl here"),
        (entry("t", "force = true"), 11, "there is no key force here"),
        (entry("t", 'password = "hunter2"'), 11, "a password does not go in this file"),
        (entry("t", "password = hunter2"), 11, "must be quoted"),
        (entry("t", 'add_columns = "yes"'), 11, "takes true or false"),
        (entry("t", "fold = 99"), 6, "a precision is a number from 4 to 16"),
        (entry("t", "last = 7"), 6, "always taken whole"),
        (entry("t", 'from = "a.b.c"'), 6, "one of `from`, `query` and `source`"),
        ('name = "t"\nfrom = "t; DROP TABLE u"', 6, "from takes a name"),
        (entry("t") + "\n[[table]]\n" + entry("t"), 11, "also named t"),
    ],
)
def test_a_mistake_in_the_file_is_given_with_its_line(db, tmp_path, table, line, message):
    said = presto_sketch("sync", settings(tmp_path, db, table), status=2)[1]
    assert f"s.toml, line {line}: " in said and message in said and "hunter2" not in said


@pytest.mark.parametrize(
    "text",
    [
        "code,name\n31,Netherlands\n",
        "Countries\n\ncode;name\r\n31;Netherlands\r\n",
        "code,name,\n31,Netherlands,\n",
        "code\tname\n31\tNetherlands\n",
        '{"code": 31, "name": "Netherlands"}\n',
    ],
)
def test_a_table_with_no_sketch(db, tmp_path, text):
    (tmp_path / "f").write_text(text)
    assert load(db, tmp_path / "f")["next_query"].startswith("SELECT count()")
    assert db.rows("SELECT code, name FROM t") == [[31, "Netherlands"]]


@pytest.mark.parametrize("head", ["", "code,name\n", "Countries\n\ncode,name\n"])
def test_a_first_row_of_words_above_rows_of_words(db, tmp_path, head):
    (tmp_path / "f").write_text(f"{head}BE,Belgium\nNL,Netherlands\n")
    assert "may be a header or data" in refusal(db, tmp_path / "f") and db.value("EXISTS t") == 0
    load(db, tmp_path / "f", "--columns", "code,name")
    assert db.value("SELECT arraySort(groupArray(code)) FROM t") == ["BE", "NL"]


def test_text_with_no_sketch_to_find_its_header_by(db, tmp_path):
    (tmp_path / "bare").write_text("1,one\n2,two\n")
    assert "--columns" in refusal(db, tmp_path / "bare")
    assert load(db, tmp_path / "bare", "--columns", "id,name")["rows_added"] == 2
    (tmp_path / "either").write_text("a,b;c\n1,5;2\n")
    assert "do not show one separator" in refusal(db, tmp_path / "either", table="u")
