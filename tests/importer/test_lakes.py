"""Iceberg and Delta tables that Trino, pyiceberg and delta-rs wrote."""

import json
import shutil

import pytest

from cli import counts, load, presto_sketch, refusal, through, verified
from harness import GOLDEN
from harness.s3 import SECRET
from lakes import totals
from relay import Relay, reply

pytestmark = pytest.mark.sampled(5)

LAKES = GOLDEN / "lakes"
TRINOS = json.loads((LAKES / "totals.json").read_text())
# Where Trino wrote the Iceberg table. ClickHouse 25.8 cannot find the files of one that has been moved.
HOME = "tmp/lake"
NEWER_PROTOCOL = '{"protocol": {"minReaderVersion": 3, "readerFeatures": ["timestampNtz", "deletionVectors"]}}'
ROUTES = pytest.mark.parametrize("options", [[], ["--on-server"]], ids=["here", "on server"])
FLAGS = ["--hll", "hll", "--newest-metadata"]
ROWS = sum(row[2] for row in TRINOS)


@pytest.mark.parametrize("options", [[], ["--on-server"]])
@pytest.mark.parametrize("kind", ["iceberg", "delta"])
def test_the_current_snapshot(both, store, kind, options):
    source = [store.put_folder(f"{HOME}/{kind}", LAKES / kind), *FLAGS, "--partition-by", "dt", *options]
    assert [counts(load(both, *source)) for _ in range(2)] == [(ROWS, 0, 0), (0, ROWS, 0)]
    assert totals(both) == TRINOS
    rolled_up = [*source, "--key", "dt", "--sum", "id"]
    load(both, *rolled_up, table="u")
    for table, arguments in [("t", source), ("u", rolled_up)]:
        assert verified(both, *arguments, table=table)["rows"] == ROWS
        both.raw(f"ALTER TABLE {table} UPDATE id = id + 1 WHERE dt = '2024-03-02'", mutations_sync=2)
        [day] = verified(both, *arguments, table=table, status=1)["differences"]
        assert (day["day"], day["columns"]) == ("dt=2024-03-02", ["id"])


@pytest.mark.parametrize(
    ("kind", "old", "new", "cause"),
    [
        ("iceberg", '"total-equality-deletes" : "0"', '"total-equality-deletes" : "1"', "equality deletes"),
        ("iceberg", '"total-position-deletes" : "', '"total-position-deletes" : "1', "may have missed deletes"),
        ("iceberg", '"format-version" : 2', '"format-version" : 3', "format 3"),
        ("delta", '{"commitInfo"', '{"protocol": {"minReaderVersion": 3}}\n{"commitInfo"', "deletion vectors"),
        ("delta", '{"commitInfo"', NEWER_PROTOCOL + '\n{"commitInfo"', 'a reader of "deletionVectors"'),
    ],
)
def test_a_table_that_may_be_misread_is_refused(db, store, tmp_path, kind, old, new, cause):
    shutil.copytree(LAKES / kind, tmp_path / kind)
    for path in tmp_path.rglob("*.json"):
        path.write_text(path.read_text().replace(old, new))
    for options in [[], ["--on-server"]]:
        assert cause in refusal(db, store.put_folder(f"{HOME}/{kind}", tmp_path / kind), *FLAGS, *options)
    assert db.value("EXISTS t") == 0


def test_two_newest_metadata_files(db, store):
    root = store.put_folder(f"{HOME}/iceberg", LAKES / "iceberg")
    first, *_, newest = sorted((LAKES / "iceberg/metadata").glob("*.metadata.json"))
    orphan = f"{HOME}/iceberg/metadata/{newest.name[:6]}ffff.metadata.json"
    store.put(orphan, first.read_bytes())
    assert "the one that the catalog names" in refusal(db, root, *FLAGS)
    load(db, f"{root}/metadata/{newest.name}", "--hll", "hll")
    store.request("DELETE", orphan)
    assert totals(db) == TRINOS
    assert "only import" in presto_sketch("merge", LAKES / "iceberg", "--column", "hll", status=1)[1]


@pytest.mark.parametrize("kind", ["iceberg", "delta"])
def test_sums_of_a_partition_that_is_loaded_again(each, store, kind):
    source = [store.put_folder(f"{HOME}/{kind}", LAKES / kind), *FLAGS, "--partition-by", "dt", "--on-server"]
    load(each, *source, "--key", "dt", "--sum", "id")
    each.raw("ALTER TABLE t DROP PARTITION '2024-03-02'")
    assert load(each, *source, "--key", "dt", "--sum", "id")["rows_removed"] > 0
    forced = ["--replace", "--replace-by", "dt", "--force", "--days", "2024-03-02"]
    assert load(each, *source, "--key", "dt", "--sum", "id", *forced)["days_replaced"] == ["dt=2024-03-02"]
    assert each.value("SELECT sum(id) FROM t") == sum(row[3] for row in TRINOS)


def lake(store, name):
    return [store.put_folder(f"{HOME}/{name}", LAKES / name), *FLAGS]


def is_newest(db):
    return not db.value("SELECT version()").startswith("25.")


@ROUTES
@pytest.mark.parametrize("name", ["dates", "renamed"])
def test_dates_before_1970_and_after_2149(both, store, name, options):
    if is_newest(both):
        assert "column days: the server does not show" in refusal(both, *lake(store, name), *options)
        assert both.value("EXISTS t") == 0
        load(both, *lake(store, name), *options, "--null-as-empty")
        days = ["1965-04-02", "2024-03-01", "2200-01-01"]
        assert both.rows("SELECT dt, days FROM t ORDER BY dt") == [[day, [day]] for day in days]
    else:
        assert "reads only the dates from 1970 to 2149" in refusal(both, *lake(store, name), *options)


@ROUTES
def test_a_table_that_was_migrated_from_hive(both, store, options):
    if is_newest(both):
        load(both, *lake(store, "migrated"), *options)
        assert both.rows("SELECT dt, id FROM t ORDER BY dt") == [["2024-03-01", 1], ["2024-03-02", 1]]
    else:
        assert "dt" in refusal(both, *lake(store, "migrated"), *options) and both.value("EXISTS t") == 0


@ROUTES
def test_deltas_times_with_no_zone(both, store, options):
    load(both, *lake(store, "ntz"), *options)
    assert both.value("SELECT toString(at) FROM t") == "2024-03-01 15:30:00.000000"
    both.raw("CREATE TABLE seoul (at DateTime('Asia/Seoul'), hll String) ORDER BY ()")
    for flags in [], ["--time-zone", "Asia/Seoul"]:
        assert "give --time-zone UTC" in refusal(both, *lake(store, "ntz"), *options, *flags, table="seoul")
    load(both, *lake(store, "ntz"), *options, "--time-zone", "UTC", table="seoul")
    assert both.value("SELECT toString(at) FROM seoul") == "2024-03-02 00:30:00"


def test_a_role_for_the_server(both, store):
    """The relay holds the statement back, since the server would ask AWS for the role."""
    denial = "Code: 497. DB::Exception: S3 access from user queries is not allowed to use the server's own credentials"
    role = "arn:aws:iam::123456789012:role/it's"
    with Relay(both.url, 1, "instead", marker=b"icebergS3(", answer=reply(403, denial)) as relay:
        said = presto_sketch("import", *lake(store, "iceberg"), "--role-arn", role, *through(relay, both), status=1)[1]
    assert "Name a role for it to assume with --role-arn" in said
    sent = relay.withheld.split(b"\r\n\r\n", 1)[1].decode()
    assert SECRET not in sent and "extra_credentials(role_arn = 'arn:aws:iam::123456789012:role/it\\'s')" in sent
    assert "extra_credentials" in both.text(
        "SELECT formatQuery({sql:String})", param_sql=sent.replace("\\", "\\\\").replace("\n", " ")
    )
