"""Running presto-sketch, and making and checking its input."""

import base64
import csv
import functools
import gzip
import json
import os
import shlex
import subprocess

from harness import DIST, GOLDEN, ROOT

EXPORTS = GOLDEN / "exports"
EXPECTED = json.loads((EXPORTS / "expected.json").read_text())
BOTH = ["--hll", "hll", "--khll", "khll"]
FORCE = ["--replace", "--force", "--days", "all"]
COLUMNS = list(EXPECTED["columns"])
EXECUTABLE = DIST / "bin/presto-sketch"
TRANSLATOR = ROOT / "target/translator"


def presto_sketch(*arguments, status=0, stdin=b"", env=None):
    """Returns standard output and standard error, which are text unless `--encoding bytes` is given."""
    command = [str(part) for part in [EXECUTABLE, *arguments]]
    done = subprocess.run(command, input=stdin, capture_output=True, env=os.environ | (env or {}), timeout=300)
    assert done.returncode == status, done.stderr.decode()
    return done.stdout if "bytes" in arguments else done.stdout.decode(), done.stderr.decode()


def stops(db, *arguments, table="t", **options):
    """Imports, and returns the stops that it ends in."""
    return load(db, *arguments, table=table, status=1, **options)["stops"]


def causes(stop):
    return [it["cause"] for it in stop["causes"]]


def run_advised(command, status=0):
    """Runs a command that a message has printed, and returns its summary."""
    return json.loads(presto_sketch(*shlex.split(command)[1:], "--json", status=status)[0])


def presto_sketch_sql(*arguments, status=0, stdin="", env=None):
    """Returns standard output and standard error."""
    command = [str(part) for part in [TRANSLATOR / "presto-sketch-sql", *arguments]]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=os.environ | (env or {}))
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stdout, done.stderr


def target(db, table="t"):
    return ["--url", db.url, "--database", db.settings["database"], "--table", table]


def load(db, *arguments, table="t", **options):
    """Imports, and returns the summary."""
    return json.loads(presto_sketch("import", *arguments, *target(db, table), "--json", **options)[0])


def verified(db, *arguments, table="t", status=0):
    """Verifies, and returns the report."""
    return json.loads(presto_sketch("verify", *arguments, *target(db, table), "--json", status=status)[0])


def exported(db, folder, *arguments, table="t"):
    """Exports, and returns the summary."""
    return json.loads(presto_sketch("export", "--to", folder, *arguments, *target(db, table), "--json")[0])


def through(relay, db):
    return ["--url", relay.url, *target(db)[2:]]


def counts(summary):
    return summary["rows_added"], summary["rows_already_there"], summary["rows_removed"]


def refusal(db, *arguments, table="t", status=1, **options):
    """Returns what a failed import said."""
    return presto_sketch("import", *arguments, *target(db, table), status=status, **options)[1]


@functools.cache
def golden_rows():
    """The exported table, with sketches as bytes and NULL as None."""
    with gzip.open(EXPORTS / "presto-to_base64.json.gz") as lines:
        rows = [json.loads(line) for line in lines]
    return [row | {name: row[name] and base64.b64decode(row[name]) for name in ("hll", "khll")} for row in rows]


def write_csv(path, header, rows, **dialect):
    """Bytes are written as base64."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        cells = ([base64.b64encode(c).decode() if isinstance(c, bytes) else c for c in row] for row in [header, *rows])
        csv.writer(file, **dialect).writerows(cells)
    return path


def days(folder, ids_by_day, name="f"):
    """Writes a file in a Hive folder for each day, and returns the arguments that import the folder."""
    for day, ids in ids_by_day.items():
        write_csv(folder / f"day={day}/{name}", ["id", "n", "hll"], [[id, 1, "AgwAAA=="] for id in ids])
    return [folder, "--hll", "hll"]


def dated(path, ids_by_day):
    """Writes one file whose only date column is `dt`, a day of March 2024, and returns the arguments that import it."""
    rows = [[f"2024-03-{day:02}", id, 1, "AgwAAA=="] for day, ids in ids_by_day.items() for id in ids]
    return [write_csv(path, ["dt", "id", "n", "hll"], rows), "--hll", "hll"]


def ids(db, table="t"):
    return db.value(f"SELECT arraySort(groupArray(id)) FROM {table}")


def tables(db):
    return [name for [name] in db.rows("SHOW TABLES")]


def hll(server, count, error=0.01625, start=0):
    return bytes.fromhex(server.value(f"SELECT hex(prestoHLL({error})(number)) FROM numbers({start}, {count})"))


def assert_holds_the_export(db, table="t"):
    """Every row and byte is there once."""
    digests = [f"lower(hex(SHA256({name})))" for name in ("hll", "khll")]
    rows = db.rows(f"SELECT toString(dt), flag, band, n, {', '.join(digests)} FROM {table}")
    assert sorted(rows, key=str) == sorted((list(row.values()) for row in EXPECTED["rows"]), key=str)


def assert_gives_prestos_answers(db, query, table="t", suffix=""):
    keys = [f"toString({key})" if key == "dt" else key for key in query["group_by"]]
    answers = {
        "hll_cardinality": "prestoHLLCardinality(h)",
        "hll_sha256": "lower(hex(SHA256(nullIf(h, ''))))",
        "khll_cardinality": "prestoKHLLCardinality(k)",
        "khll_sha256": "lower(hex(SHA256(nullIf(k, ''))))",
        "reid(1)": "reidentification_potential(k, 1)",
    }
    rows = db.rows(f"""WITH prestoHLLUnion{suffix}(hll) AS h, prestoKHLLUnion{suffix}(khll) AS k
        SELECT {", ".join([*keys, *answers.values()])} FROM {table} GROUP BY {", ".join(keys) or "()"}""")
    expected = [[row[name] for name in [*query["group_by"], *answers]] for row in query["result"]]
    order = lambda row: str(row[: len(keys)])  # noqa: E731
    assert sorted(rows, key=order) == sorted(expected, key=order)
