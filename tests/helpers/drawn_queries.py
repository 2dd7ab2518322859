"""Seeded queries that are drawn from the translator's table, over the tables `t` and `odd`."""

import random
from dataclasses import replace

import in_process  # noqa: F401
from presto_sketch_sql import table
from presto_sketch_sql.query.queries import Queries
from presto_sketch_sql.refusal import Refusal
from presto_sketch_sql.syntax.queries import parse
from presto_sketch_sql.table.entry import Context
from presto_sketch_sql.table.matching import is_of

COLUMNS = "id g i n m x r p s u js ds d d2 ts ts2 b arr tags mp ep"
LITERALS = """
    0; 1; -2; 7; 300; 5000000000; 0.5; -1.25; 100.0; 2.5e0; -1e-3; REAL '1.5'; SMALLINT '3'; NULL; true; false; '';
    'a'; 'é'; 'o W'; '12'; '-1.5'; '2024-02-29'; '2024-02-29 10:00:01.5'; DATE '2024-02-29'; DATE '1969-03-31';
    X'00c3a9'; TIMESTAMP '2024-03-31 02:30:00.123'; TIMESTAMP '2024-02-29 00:00:00 UTC'; INTERVAL '2' DAY;
    INTERVAL '-90' MINUTE; INTERVAL '1' MONTH; INTERVAL '-2' YEAR; ARRAY[2, NULL, 7]; ARRAY['x', 'é'];
    ARRAY[0.1, 0.9]; ARRAY[arr, arr]; ROW(id, g); CAST(ROW(id, g) AS ROW(k bigint, z varchar)); CAST(ts AS varchar);
    CAST(ts AS timestamp); ts AT TIME ZONE 'Europe/Paris'; ts2 AT TIME ZONE '-03:30'; CAST(n AS varchar);
    CAST(p AS varchar); to_utf8(s); to_hex(to_utf8(s)); to_base64(to_utf8(s))"""
CONSTANTS = {
    "'unit'": "'millisecond' 'second' 'minute' 'hour' 'day' 'DAY' 'week' 'month' 'quarter' 'year'",
    "'zone'": "'UTC' 'America/New_York' 'Asia/Kolkata' 'Europe/Berlin' 'Australia/Lord_Howe' '+05:30' '-08:00'",
    "'mysql'": "'%Y-%m-%d' '%Y-%m-%d' '%Y%m%d' '%e.%c.%y,%k%%' '%W%a%M%b%j' '%x-%v' '%r' '%T.%f' '%l%h%I%pé'",
    "'joda'": "'yyyy-MM-dd' 'yyyy-MM-dd' 'yy/M/d' 'EEEE,EEE,e,MMM,MMMM' 'xxxx-ww-w,D,DDD' 'HH:mm:ss.SSS' 'H:m:s,h,hha'",
    "'pattern'": r"'\d+' '^\w' '.$' '(o)|(l+?)' '([a-z]+)\s(\S*)' '(?i)HEL+' '[^a-e,]{2}' 'é|\.' '\s+$' 'e(n)?'",
    "'replacement'": r"'#' '' '<$0>' '$1$1' '\$\\'",
    "'path'": """'$.k' '$.n' '$.t' '$.o' '$.o.z' '$.o.z[0]' '$.o[1].z' '$[1]' '$' '$["k"]'""",
    "'like'": r"'%o%' '_' '%\_%' '%!_%' '%!%' 'H%d' '%é'",
    "'printf'": "'%s' 'é%d%%' '%03d:%s' '%.2f' '%.0f'",
    "'escape'": "'!'",
    "'separator'": "',' 'l' 'é' 'e1'",
    "'characters'": "'a' 'Hdé' ']-^c' 'lol'",
    "'character'": "'é' 'a' '😀'",
    "'padding'": "'*' 'éb'",
    "'filler'": "'?'",
    "'name'": "'x' 'y'",
    "#places": "0 1 2 -1",
    "#start": "1 2 -2 6",
    "#step": "1 2 -3",
    "#code": "97 233 128512",
    "#group": "0 1",
    "#": "1 2 3 5",
    "function": "e->e>1 e->e||'x' e->e e->e+id e->e/2 (k,e)->e>0 (k,e)->k+e",
}
CASTS = {
    "int": ["bigint", "integer", "smallint"],
    "float": ["double", "real"],
    "decimal": ["decimal(12, 1)", "decimal(38, 4)", "decimal(20, 0)"],
    "varchar": ["varchar", "varchar", "varchar(30)", "varchar(3)"],
    "timestamp": ["timestamp", "timestamp(0)", "timestamp(6)"],
    "timestamptz": ["timestamp with time zone"],
    "array": ["array(double)", "array(varchar)"],
    "map": ["map(varchar, bigint)"],
    "row": ["row(a bigint, z varchar)"],
    "any": ["bigint", "date", "varchar", "array(bigint)"],
}
# Their answers change with the time, or with the order in which rows are read.
UNSTEADY = ("now", "current_timestamp", "current_date", "localtimestamp", "arbitrary", "any_value")
FRAMES = [
    "",
    "ROWS 2 PRECEDING",
    "ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING",
    "RANGE BETWEEN 1 PRECEDING AND 3 FOLLOWING",
]
# Sketches are drawn by dashboards.py. The rest need a column with no type, or one that these tables lack.
ENTRIES = [
    it
    for it in table.ENTRIES
    if it.group not in ("Clauses", "Sketches")
    and it.name not in UNSTEADY
    and not {"unknown", "uuid", "sketch"} & {*it.parameters, it.result}
]


class Draw:
    """Each expression that is drawn can be an argument of later ones, so they nest ever more deeply."""

    def __init__(self, seed, target, source):
        self.random, self.target, self.source = random.Random(seed), target, source
        self.pick = self.random.choice
        typed = [(it, self._typed(it)) for it in [*COLUMNS.split(), *map(str.strip, LITERALS.split(";"))]]
        self.pool = [(sql, found[0].type) for sql, found in typed if found]

    def _typed(self, sql):
        """The translated value, and the entries that it used."""
        text, context = f"SELECT {sql} FROM {self.source}", Context(replace(self.target, catalogs_seen={}))
        try:
            return Queries(context)(parse(text, 0, len(text)).query).outputs[0].value, context.used
        except Refusal:
            return None

    def argument(self, word, shared):
        if word[0] in "'#" or word == "function":
            return self.pick(CONSTANTS.get(word, CONSTANTS["#"]).split())
        family = {"T": shared, "A": shared}.get(word, word.split("(")[0])
        fitting = [sql for sql, of in self.pool if family in (of.name, "any") or is_of(family, of)]
        is_widened = family in ("double", "decimal", "timestamptz") and self.random.random() < 0.2
        if is_widened:
            return self.argument("time" if family == "timestamptz" else "int", shared)
        varying = [sql for sql in fitting if {*COLUMNS.split()} & {*sql.replace("(", " ").replace(")", " ").split()}]
        sql = self.pick(self.pick([fitting, varying, varying]) or fitting or ["NULL"])
        return sql if sql.isidentifier() else f"({sql})"

    def _spelled(self, entry):
        words = [*entry.parameters]
        if words[-1:] == ["..."]:
            words[-1:] = words[-2:-1] * (not entry.form or entry.name in ("in", "array"))
        shared = self.pick(["int", "int", "varchar", "double", "decimal", "date", "time", "boolean", "real", "array"])
        arguments = [self.argument("T" if entry.name == "case" and it == "any" else it, shared) for it in words]
        if entry.name == "cast":
            to = self.pick(CASTS.get(entry.result, [entry.result]))
            return f"{self.pick(['CAST', 'TRY_CAST'])}({arguments[0]} AS {to})"
        if entry.name == "interval":
            return "INTERVAL " + self.pick(
                ["'3' DAY", "'1-2' YEAR TO MONTH", "'2 03:04' DAY TO MINUTE", "- '5' SECOND"]
            )
        if entry.name == "width_bucket":
            arguments[1:3] = ["-3", self.pick(["2.5", "100"])]
        if entry.name == "sequence" and "months" in words:
            arguments[0] = f"{words[0]} '1950-01-15'"
        if entry.name.startswith(("covar", "corr", "regr")):
            arguments = self.random.sample([self.argument("double", shared), self.argument("int", shared)], 2)
        if entry.name == "map_agg":
            arguments[0] = self.pick(["id", "nullif(id, 2)", "g || CAST(id AS varchar)"])
        if entry.name == "format":
            arguments[1] = self.argument("T", shared)
        if entry.name == "field":
            return f"{arguments[0]}.z"
        if entry.name.endswith("_by"):
            arguments[1] = self.pick(["id", "nullif(-id, -2)", "CAST(nullif(id, 1) AS varchar)"])
        sql = entry.spelled(arguments)
        if entry.kind == "scalar":
            return f"try({sql})" if self.random.random() < 0.1 else sql
        order = self.pick(["id", "id DESC", "n, id", "x DESC, id", "s DESC NULLS FIRST, id", "d2 NULLS FIRST, id DESC"])
        if "order" in entry.heeds:
            sql = (
                f"{sql} WITHIN GROUP (ORDER BY {order})" if entry.name == "listagg" else f"{sql[:-1]} ORDER BY {order})"
            )
        elif "distinct" in entry.heeds and self.random.random() < 0.2:
            sql = sql.replace("(", "(DISTINCT ", 1)
        elif entry.kind == "window" or self.random.random() < 0.2:
            frame = self.pick(FRAMES) if entry.kind == "aggregate" or entry.name.endswith("_value") else ""
            partition = self.pick(["", "PARTITION BY g ", "PARTITION BY b, x > 0 "])
            return f"{sql} OVER ({partition}ORDER BY {'id' if 'RANGE' in frame else order} {frame})"
        has_filter = entry.name != "listagg" and self.random.random() < 0.3
        return sql + f" FILTER (WHERE {self.argument('boolean', shared)})" * has_filter

    def query(self, entry=None, nests=True):
        """A query that uses the entry, or None if none was found."""
        entry = entry or self.pick(ENTRIES)
        for _ in range(60):
            sql = self._spelled(entry)
            found = self._typed(sql)
            if not found or entry not in found[1]:
                continue
            value = found[0]
            if entry.kind == "aggregate" and " OVER " not in sql:
                rest = self.pick(["", " WHERE id < 0", " GROUP BY g", " GROUP BY g", " GROUP BY ROLLUP (b)"])
                return f"SELECT {sql} FROM {self.source}{rest}"
            # A float's last bit may differ, and a later step could make much of that. What fails would hide the rest.
            if nests and entry.kind == "scalar" and value.is_exact and len(sql) < 150 and not value.may_fail:
                self.pool.append((sql, value.type))
            shown = {
                "interval": "to_milliseconds({})",
                "months": "DATE '2024-01-31' + {}",
                "time text": "substr({}, 1, 19)",
            }
            if value.type.name == "timestamptz":
                shown["timestamptz"] = "({0}) AT TIME ZONE 'UTC'"
            return f"SELECT id, {shown.get(value.type.name, '{}').format(sql)} FROM {self.source}"
        return None
