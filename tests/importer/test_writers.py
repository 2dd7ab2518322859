"""Other programs write odd tables, and ours must hold what each of them reads back.

`verify` shares the listing and the readers with `import`, so only such a comparison can show their faults.
"""

import base64
import csv
import json
import random
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from cli import load, refusal, verified
from engines import fresh_database
from harness.clickhouse import Server
from odd_tables import (
    MORE_VALUES,
    NAMES,
    PLAIN_NAMES,
    SEEDS,
    SKETCH,
    TEXTS,
    VALUES,
    assert_holds,
    nested_type,
    odd_rows,
    odd_schema,
)

pytestmark = pytest.mark.parametrize("seed", SEEDS)


def check(db, rows, *source, table="t"):
    source = [*source, "--hll", "users", "--null-as-empty"]
    load(db, *source, table=table)
    assert_holds(db, rows, table)
    assert verified(db, *source, table=table)["equal"]


def test_pyarrows_parquet(both, tmp_path, seed):
    rng = random.Random(seed)
    rows = odd_rows(rng, odd_schema(rng, [*VALUES, *MORE_VALUES, nested_type(rng), nested_type(rng)]))
    options = {"data_page_version": rng.choice(["1.0", "2.0"]), "use_dictionary": rng.random() < 0.5}
    pq.write_table(rows, tmp_path / "f", row_group_size=40, **options)
    check(both, pq.read_table(tmp_path / "f"), tmp_path / "f")


def test_pyarrows_orc(db, tmp_path, seed):
    rng = random.Random(seed)
    rows = odd_rows(rng, odd_schema(rng, [*VALUES, nested_type(rng), nested_type(rng)]))
    pyarrow.orc.write_table(rows, tmp_path / "f", compression=rng.choice(["uncompressed", "zlib", "zstd"]))
    check(db, pyarrow.orc.read_table(tmp_path / "f"), tmp_path / "f")


def test_pyarrows_hive_folders(db, tmp_path, seed):
    # pyarrow escapes only a folder's value.
    name, texts = random.Random(seed).choice([it for it in NAMES if not {*it} & {*"=/"}]), [*TEXTS, None]
    rows = pa.table({"id": range(len(texts)), "users": [SKETCH] * len(texts), name: texts})
    folders = pyarrow.dataset.partitioning(rows.select([name]).schema, flavor="hive")
    pyarrow.dataset.write_dataset(rows, tmp_path, format="parquet", partitioning=folders)
    check(db, pyarrow.dataset.dataset(tmp_path, partitioning=folders).to_table(), tmp_path)


def with_sketches(rows, value):
    return rows.set_column(rows.column_names.index("users"), "users", [[value] * len(rows)])


@pytest.mark.parametrize("separator", [",", "\t", ";", "|"])
@pytest.mark.sampled(2)
def test_pyarrows_text(db, tmp_path, separator, seed):
    rng, path = random.Random(seed), tmp_path / "f"
    rows = with_sketches(odd_rows(rng, odd_schema(rng, [pa.string(), pa.string(), pa.int64()])), SKETCH.hex())
    pyarrow.csv.write_csv(rows, path, pyarrow.csv.WriteOptions(delimiter=separator))
    nulls = {"null_values": [""], "strings_can_be_null": True, "quoted_strings_can_be_null": False}
    rows = pyarrow.csv.read_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(column_types=rows.schema, **nulls),
    )
    check(db, with_sketches(rows, SKETCH), path)


def test_pythons_tsv_and_json(db, tmp_path, seed):
    """pandas writes its TSV with this module."""
    rng = random.Random(seed)
    name, texts = rng.choice(NAMES), rng.sample(TEXTS, len(TEXTS))
    rows = pa.table({"id": range(len(texts)), name: texts, "users": [SKETCH] * len(texts)})
    spelled = with_sketches(rows, SKETCH.hex()).to_pylist()
    with (tmp_path / "tsv").open("w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([rows.column_names, *(row.values() for row in spelled)])
    assert "--escape" in refusal(db, tmp_path / "tsv", "--hll", "users")
    check(db, rows, tmp_path / "tsv", "--escape", '"')
    (tmp_path / "json").write_text("".join(json.dumps(row) + "\n" for row in spelled))
    check(db, rows, tmp_path / "json", table="from_json")


# Trino's name for each type, and how to make a value of what its protocol sends.
TRINO_TYPES = {
    pa.string(): ("varchar", str),
    pa.binary(): ("varbinary", base64.b64decode),
    pa.bool_(): ("boolean", bool),
    pa.int32(): ("integer", int),
    pa.int64(): ("bigint", int),
    pa.float32(): ("real", float),
    pa.float64(): ("double", float),
    pa.decimal128(9, 2): ("decimal(9, 2)", Decimal),
    pa.decimal128(38, 10): ("decimal(38, 10)", Decimal),
    pa.date32(): ("date", date.fromisoformat),
    pa.timestamp("us"): ("timestamp(3)", datetime.fromisoformat),
}


def in_trino(value, of):
    text = f"{value:f}" if isinstance(value, Decimal) else str(value)
    text = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(text, text)
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    literal = "NULL" if value is None else f"from_utf8(X'{text.encode().hex()}')"
    return f"CAST({literal} AS {TRINO_TYPES[of][0]})"


@pytest.fixture(scope="module")
def beside(lake, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("writers"), config=f"<user_files_path>{lake}/</user_files_path>") as server:
        yield server


@pytest.mark.parametrize(("catalog", "form"), [("hive", "PARQUET"), ("hive", "ORC"), ("iceberg", "PARQUET")])
@pytest.mark.sampled(3)
def test_trinos_tables(cluster, beside, lake, catalog, form, seed):
    rng, name, db = random.Random(f"{seed} {catalog} {form}"), f"odd_{form.lower()}_{seed}", fresh_database(beside)
    folder, table = lake / ("hive" if catalog == "hive" else "") / name, f"{catalog}.{name}.t"
    # 25.8 is refused an Iceberg table with odd names.
    rows = odd_rows(rng, odd_schema(rng, [*VALUES], PLAIN_NAMES if catalog == "iceberg" else NAMES), range(24))
    # Hive takes only printable ASCII for a partition, and an empty one for NULL.
    folders = [text for text in TEXTS if text.isascii() and text.isprintable() and text.strip(" .")]
    rows = rows.append_column("part", [[*rng.sample(folders, 5), "video.metadata"] * 4])
    values = [", ".join(in_trino(row[it.name], it.type) for it in rows.schema) for row in rows.to_pylist()]
    partitions = "partitioning" if catalog == "iceberg" else "partitioned_by"
    location = f"WITH (location = 'file://{folder}')" * (catalog == "iceberg")
    cluster.trino.rows(f"CREATE SCHEMA {catalog}.{name} {location}")
    cluster.trino.rows(f"""CREATE TABLE {table} ({", ".join(f'"{it}"' for it in rows.column_names)})
        WITH (format = '{form}', {partitions} = ARRAY['part']) AS VALUES ({"), (".join(values)})""")
    columns = zip(rows.schema, zip(*cluster.trino.rows(f"TABLE {table}"), strict=True), strict=True)
    read = [[None if it is None else TRINO_TYPES[field.type][1](it) for it in cells] for field, cells in columns]
    rows = pa.table(read, schema=rows.schema)
    check(db, rows, *folder.glob("t*"), "--newest-metadata")
    check(db, rows, "--presto-url", cluster.trino.url, "--query", f"TABLE {table}", table="queried")
