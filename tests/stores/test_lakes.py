"""Iceberg and Delta tables that Trino wrote and then changed."""

import json
import shutil

import pytest

from cli import counts, load, presto_sketch, refusal
from harness import GOLDEN
from lakes import totals

LAKES = GOLDEN / "lakes"
TRINOS = json.loads((LAKES / "totals.json").read_text())
# Where Trino wrote the Iceberg table. ClickHouse 25.8 cannot find the files of one that has been moved.
HOME = "tmp/lake"
ROWS = sum(row[2] for row in TRINOS)


@pytest.mark.parametrize("options", [[], ["--on-server"]])
@pytest.mark.parametrize("kind", ["iceberg", "delta"])
def test_the_current_snapshot(both, store, kind, options):
    source = [store.put_folder(f"{HOME}/{kind}", LAKES / kind), "--hll", "hll", "--partition-by", "dt", *options]
    assert [counts(load(both, *source)) for _ in range(2)] == [(ROWS, 0, 0), (0, ROWS, 0)]
    assert totals(both) == TRINOS


@pytest.mark.parametrize(
    ("kind", "old", "new", "cause"),
    [
        ("iceberg", '"total-equality-deletes" : "0"', '"total-equality-deletes" : "1"', "equality deletes"),
        ("iceberg", '"total-position-deletes" : "', '"total-position-deletes" : "1', "may have missed deletes"),
        ("iceberg", '"format-version" : 2', '"format-version" : 3', "format 3"),
        ("delta", '{"commitInfo"', '{"protocol": {"minReaderVersion": 3}}\n{"commitInfo"', "deletion vectors"),
    ],
)
def test_a_table_that_may_be_misread_is_refused(db, store, tmp_path, kind, old, new, cause):
    shutil.copytree(LAKES / kind, tmp_path / kind)
    for path in tmp_path.rglob("*.json"):
        path.write_text(path.read_text().replace(old, new))
    for options in [[], ["--on-server"]]:
        assert cause in refusal(db, store.put_folder(f"{HOME}/{kind}", tmp_path / kind), "--hll", "hll", *options)
    assert db.value("EXISTS t") == 0


def test_two_newest_metadata_files(db, store):
    root = store.put_folder(f"{HOME}/iceberg", LAKES / "iceberg")
    first, *_, newest = sorted((LAKES / "iceberg/metadata").glob("*.metadata.json"))
    orphan = f"{HOME}/iceberg/metadata/{newest.name[:6]}ffff.metadata.json"
    store.put(orphan, first.read_bytes())
    assert "the one that the catalog names" in refusal(db, root, "--hll", "hll")
    load(db, f"{root}/metadata/{newest.name}", "--hll", "hll")
    store.request("DELETE", orphan)
    assert totals(db) == TRINOS
    assert "only import" in presto_sketch("merge", LAKES / "iceberg", "--column", "hll", status=1)[1]


@pytest.mark.parametrize("kind", ["iceberg", "delta"])
def test_sums_of_a_partition_that_is_loaded_again(each, store, kind):
    source = [store.put_folder(f"{HOME}/{kind}", LAKES / kind), "--hll", "hll", "--partition-by", "dt", "--on-server"]
    load(each, *source, "--key", "dt", "--sum", "id")
    each.raw("ALTER TABLE t DROP PARTITION '2024-03-02'")
    assert load(each, *source, "--key", "dt", "--sum", "id")["rows_removed"] > 0
    assert load(each, *source, "--key", "dt", "--sum", "id", "--replace", "--force")["days_replaced"] == [
        "dt=2024-03-02"
    ]
    assert each.value("SELECT sum(id) FROM t") == sum(row[3] for row in TRINOS)
