"""`init` and `sync` on live Trino and Presto, into an official server. Tables are compared by their own queries."""

import datetime
import json
import subprocess
import urllib.request

import pytest

from cli import EXECUTABLE, presto_sketch, run_advised
from engines import fresh_database
from harness.clickhouse import HTTP, NEWEST
from relay import Relay

FIRST = datetime.date(2024, 1, 20)
SKETCH = "CAST(approx_set(partkey) AS varbinary)"
OVERWRITE = {"hive.insert_existing_partitions_behavior": "OVERWRITE"}


def day(number):
    return f"DATE '{FIRST + datetime.timedelta(number)}'"


def rows(first, last, keys=25, seed=0, more=""):
    """`keys` rows for each day."""
    return f"""SELECT k, CAST(approx_set(n * 1000000 + k * 1000 + user + {seed}) AS varbinary) AS users,
            {more} date_add('day', n, {day(0)}) AS dt
        FROM UNNEST(sequence({first}, {last})) a (n), UNNEST(sequence(1, {keys})) b (k), UNNEST(sequence(1, 9)) c (user)
        GROUP BY n, k"""


def settings(folder, db, engine, *tables, url=None):
    head = f'[clickhouse]\nurl = "{url or db.url}"\ndatabase = "{db.settings["database"]}"\n'
    head += f'[presto]\nurl = "{engine.url}"\n'
    (folder / "s.toml").write_text(head + "".join(f"[[table]]\n{table}\n" for table in tables))
    return folder / "s.toml"


def sync(file, *flags, status=0):
    return [json.loads(line) for line in presto_sketch("sync", file, *flags, "--json", status=status)[0].splitlines()]


@pytest.fixture
def db(start_engine):
    return fresh_database(start_engine(NEWEST))


def test_init_and_the_first_night(cluster, lake, start_engine, db, tmp_path):
    trino, lines = cluster.trino, "FROM tpch.tiny.lineitem WHERE orderkey < 9"
    trino.rows("CREATE SCHEMA hive.whole")
    for name, partitions, select in [
        ("by_date", "dt", f"{SKETCH} AS users, CAST(tdigest_agg(tax) AS varbinary) AS tax, {day(0)} AS dt"),
        (
            "by_text",
            "ds",
            f"{day(0)} AS installed, CAST('abc' AS varbinary) AS blob, {SKETCH} AS u, '2024-03-01' AS ds",
        ),
        ("by_parts", "year', 'month', 'day", f"{SKETCH} AS users, 2024 AS year, 3 AS month, 9 AS day"),
        ("unsplit", None, f"{day(0)} AS installed, count(*) AS n"),
        (
            "nested",
            "region",
            f"""MAP(ARRAY['cart'], ARRAY[ARRAY[{SKETCH}]]) AS by_page, CAST(ROW({SKETCH},
            CAST(make_set_digest(partkey) AS varbinary)) AS ROW(a varbinary, b varbinary)) AS pair, 'eu' AS region""",
        ),
    ]:
        shape = f"WITH (partitioned_by = ARRAY['{partitions}'])" if partitions else ""
        trino.rows(f"CREATE TABLE hive.whole.{name} {shape} AS SELECT {select} {lines}")
    trino.rows("CREATE VIEW hive.whole.v AS SELECT 1 AS one")

    def init(server):
        where = ["--url", server.url, "--database", db.settings["database"]]
        return presto_sketch("init", "--presto-url", trino.url, "--catalog", "hive", "--schema", "whole", *where)[0]

    text = init(db)
    entries = {it.split('"')[1]: it.splitlines() for it in text.split("[[table]]\n")[1:]}
    assert {'day = "dt"', 'hll = ["users"]', 'tdigest = ["tax"]'} <= {*entries["by_date"]}
    assert {'day = "ds"', 'hll = ["u"]', "# blob holds no sketches, and is copied as bytes."} <= {*entries["by_text"]}
    assert {'hll = ["by_page", "pair.a"]', 'setdigest = ["pair.b"]'} <= {*entries["nested"]}
    assert '# day = "installed"' in entries["unsplit"] and "hive.whole.v is a view" in text
    assert "key" not in text and '# key = ["dt"]' in init(start_engine(NEWEST, helper=False))

    # The user takes the query that it offers.
    text = text.replace('from = "hive.whole.by_parts"\n', "").replace("# query =", "query =")
    (tmp_path / "s.toml").write_text(text.replace('# day = "dt"', 'day = "dt"'))
    for added in 1, 0:
        assert [(it["rows_added"], it["warnings"]) for it in sync(tmp_path / "s.toml")] == [(added, [])] * 5
    [[count]] = trino.rows(f"SELECT cardinality(approx_set(partkey)) {lines}")
    assert db.rows("SELECT toTypeName(ds), prestoHLLCardinality(u) FROM by_text") == [["Date32", count]]
    assert [row[0] for row in db.rows("DESCRIBE by_text") if row[4] == "varbinary"] == ["blob"]
    assert db.rows("SELECT dt, prestoHLLCardinality(users) FROM by_parts") == [["2024-03-09", count]]
    assert db.value("SELECT prestoHLLCardinality(by_page['cart'][1]) FROM nested") == count

    trino.rows("INSERT INTO hive.whole.nested SELECT NULL, pair, 'us' FROM hive.whole.nested")
    [stopped] = [it for it in sync(tmp_path / "s.toml", status=3) if it["status"]]
    assert "column by_page: " in stopped["error"] and db.value("SELECT count() FROM nested") == 1
    assert text.count("# null-as-empty = true") == 1
    (tmp_path / "s.toml").write_text((tmp_path / "s.toml").read_text().replace("# null-as", "null-as"))
    sync(tmp_path / "s.toml")
    assert db.rows("SELECT region, length(by_page) FROM nested ORDER BY 1") == [["eu", 1], ["us", 0]]


@pytest.mark.parametrize("place", ["Trino hive", "Trino iceberg", "Presto hive"])
def test_a_night_asks_once_and_only_for_its_partitions(cluster, lake, db, tmp_path, place):
    family, catalog = place.split()
    engine, table = cluster.trino if family == "Trino" else cluster.presto, f"{catalog}.pruned.t"
    engine.rows(f"CREATE SCHEMA {catalog}.pruned " + f"WITH (location = 'file://{lake}/pruned')" * (catalog != "hive"))
    partitions = "partitioned_by" if catalog == "hive" else "partitioning"
    engine.rows(f"CREATE TABLE {table} WITH ({partitions} = ARRAY['dt']) AS {rows(0, 19, 5)}")
    file = settings(tmp_path, db, engine, f'name = "t"\nfrom = "{table}"\nday = "dt"\nlast = 3\nhll = "users"')
    assert sync(file)[0]["rows_added"] == 100
    asked = "SELECT query_id FROM system.runtime.queries WHERE source = 'presto-sketch'"
    before = engine.rows(asked)
    engine.rows(f"INSERT INTO {table} {rows(20, 20, 5)}")
    assert sync(file)[0]["rows_added"] == 5
    [[query]] = [it for it in engine.rows(asked) if it not in before]
    request = urllib.request.Request(f"{engine.url}/v1/query/{query}", headers={f"X-{family}-User": "harness"})
    with HTTP.open(request) as response:
        assert json.load(response)["queryStats"]["rawInputPositions"] == 4 * 5


def test_a_source_with_no_rows_or_a_null_day(cluster, db, tmp_path):
    entries = [
        f"name = 'none'\nday = 'dt'\nquery = \"SELECT {day(0)} AS dt WHERE false\"",
        f"name = 'null'\nday = 'dt'\nquery = \"SELECT * FROM (VALUES {day(0)}, NULL) t (dt) -- two rows\"",
        "name = 'missing'\nfrom = 'hive.no.such'",
    ]
    results = sync(settings(tmp_path, db, cluster.trino, *entries), status=3)
    assert [it["status"] for it in results] == [3] * 3 and db.rows("SHOW TABLES") == []
    assert results[0]["stops"][0]["causes"] == [{"cause": "no_rows"}] and "NULL" in results[1]["error"]


def test_the_first_days_of_the_window_leave_the_source(cluster, db, tmp_path):
    def night(days, *flags):
        query = f"SELECT date_add('day', n, {day(0)}) AS dt, n FROM UNNEST(ARRAY{days}) t (n)"
        [result] = sync(settings(tmp_path, db, cluster.trino, f"name = 't'\nday = 'dt'\nquery = \"{query}\""), *flags)
        return [n for [n] in db.rows("SELECT n FROM t ORDER BY n")], len(result["warnings"])

    night([*range(10)])
    # The source has older days, so this is no retention.
    assert night([0, 1, 2, *range(5, 12)]) == ([0, 1, 2, *range(5, 12)], 0)
    assert night([0, 2, *range(5, 12)], "--days", "2024-01-21..2024-01-26") == ([0, 2, *range(5, 12)], 0)
    # This may be.
    assert night([*range(7, 14)]) == ([0, 2, *range(5, 14)], 1)
    assert night([*range(7, 15)]) == ([0, 2, *range(5, 15)], 0)


class Warehouse:
    """A Hive table in Trino, which a plain table and a roll-up follow."""

    TABLE = "hive.month.daily"

    def __init__(self, trino, db, folder):
        self.trino, self.db, self.folder = trino, db, folder
        self.newest, self.oldest, self.key, self.more = 14, 0, "k", ""
        self.people = 0
        trino.rows("CREATE SCHEMA hive.month")
        trino.rows(f"CREATE TABLE {self.TABLE} WITH (partitioned_by = ARRAY['dt']) AS {rows(0, self.newest)}")

    def settings(self, url=None):
        common = 'day = "dt"\nlast = 5\nhll = "users"\n'
        plain = f'name = "plain"\nfrom = "{self.TABLE}"\n{common}'
        # ClickHouse cannot rename a column of the key.
        query = f"SELECT {self.key} AS k, users, dt FROM {self.TABLE}"
        roll_up = f'name = "united"\nquery = "{query}"\n{common}key = ["dt", "k"]'
        return settings(self.folder, self.db, self.trino, plain, roll_up, url=url)

    def write(self, first, last=None, session=None, **options):
        select = rows(first, last or first, more=self.more, **options)
        self.trino.rows(f"INSERT INTO {self.TABLE} {select}", **session or {})

    def new_days(self, count=1):
        self.write(self.newest + 1, self.newest + count)
        self.newest += count

    def delete(self, condition):
        self.trino.rows(f"DELETE FROM {self.TABLE} WHERE {condition}")

    def kill(self, marker):
        with Relay(self.db.url, 1, "answering", lambda: run.kill(), marker) as relay:
            run = subprocess.Popen([EXECUTABLE, "sync", self.settings(relay.url)], stdout=subprocess.DEVNULL)
            run.wait()
        assert relay.tripped

    def person(self, fix=None):
        """A night that needs one. Returns once it has passed."""
        self.people += 1
        results = sync(self.settings(), status=3)
        if fix:
            fix()
        for stop in [] if fix else [stop for result in results for stop in result["stops"]]:
            run_advised(stop["remedies"][0]["command"])

    def night(self, *flags):
        sync(self.settings(), *flags)
        where = f"WHERE dt >= {day(self.oldest)}"
        theirs = self.trino.rows(f"""SELECT CAST(dt AS varchar), {self.key}, count(*),
            cardinality(merge(CAST(users AS HyperLogLog))) FROM {self.TABLE} {where} GROUP BY 1, 2 ORDER BY 1, 2""")
        for table, key, count, union in [
            ("plain", self.key, "count()", "prestoHLLUnion"),
            ("united", "k", "sum(arraySum(_load.2))", "prestoHLLUnionMerge"),
        ]:
            select = f"SELECT dt, {key}, {count}, prestoHLLCardinality({union}(users)) FROM {table} {where}"
            assert self.db.rows(f"{select} GROUP BY 1, 2 ORDER BY 1, 2") == theirs


def test_thirty_eventful_nights(cluster, db, tmp_path):
    it = Warehouse(cluster.trino, db, tmp_path)

    def late_data():
        it.write(it.newest - 2, keys=3, seed=100)

    def overwrite():
        it.write(it.newest - 1, seed=200, session=OVERWRITE)

    def retention():
        it.delete(f"dt < {day(3)}")
        it.oldest = 3

    def ttl():
        cut = FIRST + datetime.timedelta(6)
        db.raw(f"ALTER TABLE plain MODIFY TTL if(dt < '{cut}', toDate('2000-01-01'), toDate('2100-01-01'))")
        db.raw("ALTER TABLE plain MATERIALIZE TTL", mutations_sync=1)
        it.oldest = 6

    def erasure():
        # In a day that has expired in ClickHouse, and in one that has not.
        for number in 4, 8:
            it.write(number, keys=24, session=OVERWRITE)

    def new_column():
        it.trino.rows(f"ALTER TABLE {it.TABLE} ADD COLUMN os varchar")
        it.more = "'ios' AS os,"
        it.new_days()
        it.person()

    def rename():
        db.raw("ALTER TABLE plain RENAME COLUMN k TO shop")
        it.key = "shop"

    def renamed_column():
        it.trino.rows(f"ALTER TABLE {it.TABLE} RENAME COLUMN k TO shop")
        it.person(rename)

    def broken_job():
        it.write(it.newest - 1, keys=1, session=OVERWRITE)
        it.person(lambda: it.write(it.newest - 1, session=OVERWRITE))

    def compaction():
        it.trino.rows(f"ALTER TABLE {it.TABLE} EXECUTE optimize", **{"hive.non_transactional_optimize_enabled": "true"})

    def retraction():
        it.delete(f"dt = {day(it.newest - 2)}")

    events = {2: [late_data], 3: [compaction], 4: [overwrite], 5: [retraction], 6: [retention], 8: [ttl], 9: [erasure]}
    events |= {11: [overwrite, lambda: it.kill(b"DELETE IN")], 12: [lambda: it.kill(b"FORMAT%20ArrowStream")]}
    events |= {13: [late_data, lambda: it.kill(b"ATTACH PARTITION")], 14: [new_column], 16: [late_data, retraction]}
    events |= {21: [lambda: it.new_days(4)], 23: [lambda: it.new_days(14), late_data], 25: [broken_job]}
    events |= {26: [overwrite, retraction], 28: [renamed_column], 29: [late_data]}
    for number in range(31):
        print("night", number)
        # The upstream job stalls for four nights, and then fills them in. Before the 23rd, ours is off for two weeks.
        if number not in (0, 17, 18, 19, 20):
            it.new_days()
        for event in events.get(number, []):
            event()
        it.night(*["--all"] * (number in (9, 27)))
        if number == 27:
            assert db.value("SELECT toString(min(dt)) FROM united") == str(FIRST)
    assert it.people == 3
