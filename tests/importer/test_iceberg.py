"""Iceberg tables that pyiceberg writes and changes. Ours must hold what pyiceberg reads back."""

import json
import random
from datetime import datetime, time

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.types import LongType

from cli import ids, load, refusal, tables, verified
from harness.s3 import KEY, SECRET
from odd_tables import NAMES, PLAIN_NAMES, SEEDS, SKETCH, VALUES, assert_holds, nested_type, odd_rows, odd_schema

ROUTES = [[], ["--on-server"]]


@pytest.fixture
def create(store, tmp_path):
    """Makes a table of some rows."""
    access = {"endpoint": store.url, "access-key-id": KEY, "secret-access-key": SECRET, "region": "us-east-1"}
    catalog = SqlCatalog("c", uri=f"sqlite:///{tmp_path}/c", **{f"s3.{name}": it for name, it in access.items()})
    catalog.create_namespace("n")

    def create_table(rows):
        table = catalog.create_table("n.t", rows.schema, location=f"s3://lake/{store.prefix}")
        table.append(rows)
        return table

    return create_table


def one_row(id=1, **values):
    return pa.Table.from_pylist([{"id": id, **values, "users": SKETCH}])


def source(table):
    return [table.metadata_location, "--hll", "users"]


def rename(table, *pairs):
    for old, new in pairs:
        with table.update_schema() as change:
            change.rename_column(old, new)


def is_old(db):
    return db.value("SELECT version()").startswith("25.")


def check(db, table, name="t"):
    for number, route in enumerate(ROUTES):
        arguments = [*source(table), *route, "--null-as-empty"]
        load(db, *arguments, table=f"{name}{number}")
        assert_holds(db, table.scan().to_arrow(), f"{name}{number}")
        assert verified(db, *arguments, table=f"{name}{number}")["equal"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.sampled(2)
def test_an_odd_table_whose_columns_change(both, create, seed):
    rng = random.Random(seed)
    # 25.8 is refused a table whose files have other names for its columns.
    names = PLAIN_NAMES if is_old(both) else NAMES
    types = [*VALUES, nested_type(rng, names), nested_type(rng, names)]
    table = create(odd_rows(rng, odd_schema(rng, types, names), range(30)))
    for step in range(1, 4):
        name, other = rng.sample(table.schema().as_arrow().names[1:-1], 2)
        kind = rng.choice(["move", "add again", *["rename", "exchange"] * (not is_old(both))])
        if kind == "rename":
            rename(table, (name, f"new {step}"))
        elif kind == "exchange":
            rename(table, (name, "spare"), (other, name), ("spare", other))
        # 25.8 fails with an error once a struct has been dropped.
        elif kind == "move" or is_old(both) and not table.schema().find_type(name).is_primitive:
            table.update_schema().move_before(name, other).commit()
        else:
            table.update_schema().delete_column(name).commit()
            table.update_schema().add_column(name, LongType()).move_before(name, "users").commit()
        table.append(odd_rows(rng, table.schema().as_arrow(), range(30 * step, 30 * step + 30)))
    check(both, table)


@pytest.mark.parametrize(
    "pairs",
    [[("lat", "north")], [("lat", "spare"), ("lon", "lat"), ("spare", "lon")], [("size.width", "breadth")]],
    ids=["renamed", "exchanged", "within a struct"],
)
@pytest.mark.sampled(3)
def test_renamed_columns(both, create, pairs):
    table = create(one_row(lat=10, lon=59, size={"width": 3}))
    rename(table, *pairs)
    load(both, *source(table), "--null-as-empty", table="before")
    assert_holds(both, table.scan().to_arrow(), "before")
    table.append(odd_rows(random.Random(0), table.schema().as_arrow(), [2]))
    if is_old(both):
        for route in ROUTES:
            assert "misread the renamed columns" in refusal(both, *source(table), *route)
        table.overwrite(table.scan().to_arrow())
    check(both, table)


@pytest.mark.sampled(2)
def test_a_name_that_the_files_spell_in_another_way(both, create):
    table = create(one_row(size={"in cm": 3}))
    if is_old(both):
        assert "has column in cm under the name in_x20cm" in refusal(both, *source(table))
    else:
        check(both, table)


@pytest.mark.sampled(2)
def test_a_time_of_day(both, create):
    table = create(one_row(opens=time(8, 30, 15, 250000), breaks=[time(12)]))
    assert "column breaks: " in refusal(both, *source(table), "--skip", "opens")
    assert "column opens: " in refusal(both, *source(table), "--skip", "breaks", "--on-server")
    if is_old(both):
        assert "column opens: this server would cut" in refusal(both, *source(table), "--skip", "breaks")
    else:
        load(both, *source(table), "--skip", "breaks")
        assert both.value("SELECT opens FROM t") == "08:30:15.250000"
    assert load(both, *source(table), "--key", "id", table="without")["rows"] == 1


@pytest.mark.sampled(2)
def test_the_year_9999(both, create):
    table = create(one_row(valid_to=datetime(9999, 12, 31, 23, 59, 59)))
    if is_old(both):
        assert all("column valid_to: " in refusal(both, *source(table), *route) for route in ROUTES)
        assert tables(both) == []
    else:
        check(both, table)
        assert both.value("SELECT toString(valid_to) FROM t1") == "9999-12-31 23:59:59.000000"


def test_only_a_catalog_knows_its_current_metadata(db, create):
    table = create(one_row())
    committed = source(table)
    table.append(one_row(2))
    folder = [table.location(), "--hll", "users"]
    said = refusal(db, *folder)
    assert "--newest-metadata" in said and table.metadata_location in said and tables(db) == []
    load(db, *committed)
    load(db, *folder, "--newest-metadata", table="newest")
    assert (ids(db), ids(db, "newest")) == ([1], [1, 2])


def test_a_table_with_no_catalog(db, create, store):
    """pyiceberg always has one, so its metadata files are given the names that Hadoop's tables have."""
    table, folder, versions = create(one_row()), f"{store.prefix}/metadata", []
    for id in 2, 3, 4:
        table.append(one_row(id))
    for path in [*(it.metadata_file for it in table.metadata.metadata_log), table.metadata_location]:
        versions.append(store.request("GET", path.removeprefix("s3://lake/")))
        store.request("DELETE", path.removeprefix("s3://lake/"))
    for number in 1, 2, 3:
        store.put(f"{folder}/v{number}.metadata.json", versions[number])
    source = [table.location(), "--hll", "users"]
    load(db, *source, table="no_hint")
    store.put(f"{folder}/version-hint.text", b"1\n")
    store.put(f"{folder}/v5.metadata.json", versions[4])
    load(db, *source, table="late_hint")
    assert ids(db, "no_hint") == ids(db, "late_hint") == [1, 2, 3]

    store.put(f"{folder}/version-hint.text", b"7")
    assert "version-hint.text says 7" in refusal(db, *source)

    # A catalog takes the table over, and leaves the hint behind.
    store.put(f"{folder}/version-hint.text", b"3")
    log = [{"metadata-file": f"s3://lake/{folder}/v3.metadata.json", "timestamp-ms": 1}]
    store.put(f"{folder}/00000-a.metadata.json", json.dumps(json.loads(versions[4]) | {"metadata-log": log}).encode())
    assert "--newest-metadata" in refusal(db, *source)
    load(db, *source, "--newest-metadata")
    assert ids(db) == [1, 2, 3, 4]
