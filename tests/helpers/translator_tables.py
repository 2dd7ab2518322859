"""The tables of the translator's cases, in ClickHouse and then in Presto or Trino."""

import re

from harness import ROOT

FOLDER = ROOT / "tests/sql/translator"
TYPES = {"Int32": "integer", "Int64": "bigint", "Float32": "real", "Float64": "double", "Bool": "boolean"}
TYPES |= {
    "String": "varchar",
    "Date32": "date",
    "DateTime64(6, 'UTC')": "timestamp",
    "Decimal(10, 2)": "decimal(10, 2)",
}
TYPES |= {"UInt8": "smallint", "UInt16": "integer", "UInt32": "bigint", "UInt64": "bigint", "Int8": "tinyint"}
TYPES |= {"Date": "date", "DateTime('UTC')": "timestamp", "DateTime64(3, 'UTC')": "timestamp", "UUID": "uuid"}
TYPES |= {"Enum8('z' = 1, 'a' = 2)": "varchar", "Decimal(30, 10)": "decimal(30, 10)"}
AS_HEX = {"varbinary": "hex({0})", "array(varbinary)": "arrayMap(it -> hex(it), {0})"}
AS_HEX["map(varchar, varbinary)"] = "mapApply((key, it) -> (key, hex(it)), {0})"
NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
AS_TEXT = {"output_format_json_quote_64bit_floats": 1, "output_format_json_quote_decimals": 1}


def create(db):
    for statement in (FOLDER / "tables.sql").read_text().removesuffix(";\n").split(";\n"):
        db.raw(statement)


def copy(db, engine):
    for table in re.findall(r"CREATE TABLE (\w+)", (FOLDER / "tables.sql").read_text()):
        described = db.rows(f"DESCRIBE {table}")
        types = [
            re.sub(r"varchar(?!,)", "varbinary", _type(of)) if comment else _type(of)
            for _, of, _, _, comment, *_ in described
        ]
        names = [row[0] for row in described]
        cells = [AS_HEX.get(of, "{0}").format(name) for name, of in zip(names, types, strict=True)]
        rows = db.rows(f"SELECT {', '.join(cells)} FROM {table}", **AS_TEXT)
        values = ", ".join(f"({', '.join(map(_literal, row, types))})" for row in rows)
        casts = [f'CAST("{name}" AS {of}) AS "{name}"' for name, of in zip(names, types, strict=True)]
        columns = ", ".join(f'"{name}"' for name in names)
        engine.rows(f"CREATE TABLE {table} AS SELECT {', '.join(casts)} FROM (VALUES {values}) v ({columns})")


def _type(name):
    name = re.sub(r"(?:Nullable|LowCardinality)\((\w+(?:\(.*?\))?)\)", r"\1", name)
    if nested := re.fullmatch(r"(Array|Map)\((.*)\)", name):
        return f"{nested[1].lower()}({', '.join(TYPES[part] for part in nested[2].split(', '))})"
    return TYPES[name]


def _literal(value, of=""):
    if value is None:
        return "NULL"
    if isinstance(value, list):
        return f"ARRAY[{', '.join(_literal(it, of) for it in value)}]"
    if isinstance(value, dict):
        return f"CAST(MAP({_literal([*value])}, {_literal([*value.values()], of)}) AS {of})"
    if "varbinary" in of:
        return f"X'{value}'"
    if of in ("double", "real"):
        value = NOT_FINITE.get(value, str(value))
    if isinstance(value, str):
        return "'" + (value[:23] if of == "timestamp" else value).replace("'", "''") + "'"
    return str(value)
