"""The two dialects that sqlglot finds through this package's entry points.

sqlglot.transpile(sql, read="presto_sketches", write="clickhouse_sketches, route=helper, engine=trino, time_zone=UTC")
"""

from typing import Any

from sqlglot import exp
from sqlglot.dialects.clickhouse import ClickHouse
from sqlglot.dialects.trino import Trino
from sqlglot.errors import UnsupportedError
from sqlglot.parsers.trino import TrinoParser

from . import zones
from .datatypes import SKETCHES
from .query.statements import translate
from .refusal import Refusal, Unfit
from .syntax.tokens import statements
from .target import ENGINES, ROUTES, Target


class _Parser(TrinoParser):
    def _parse_types(self, *arguments: Any, **options: Any) -> exp.Expr | None:
        name = self._curr.text.lower() if self._curr else ""
        # Where a column may stand, one may well be called tdigest.
        if name not in (*SKETCHES, "p4hyperloglog") or options.get("check_func"):
            return super()._parse_types(*arguments, **options)
        self._advance()
        if self._curr and self._curr.text == "(" and self._next:
            name += f"({self._next.text})"
            self._advance(2)
            self._match_r_paren()
        return exp.DataType(this=exp.DType.USERDEFINED, kind=name)


class PrestoSketches(Trino):
    """Presto's and Trino's SQL, with their types of sketches."""

    Parser = _Parser

    def parse(self, sql: str, **options: Any) -> list[exp.Expr | None]:
        """Each tree keeps its text, since sqlglot writes some constructs back with another meaning."""
        trees = super().parse(sql, **options)
        for tree, (start, end) in zip(filter(None, trees), statements(sql), strict=False):
            tree.meta["presto_sketches"] = (sql[start:end], tree.sql("trino"))
        return trees


class ClickHouseSketches(ClickHouse):
    """ClickHouse's SQL with our functions, for a query that `presto_sketches` read."""

    SUPPORTED_SETTINGS = {*ClickHouse.SUPPORTED_SETTINGS, "route", "engine", "time_zone"}

    def generate(self, expression: exp.Expr, copy: bool = True, **options: Any) -> str:
        route, engine = (self.settings.get(name) for name in ("route", "engine"))
        if route not in ROUTES or engine not in (*ENGINES, None):
            cause = f"clickhouse_sketches takes route={'|'.join(ROUTES)}, and if need be engine={'|'.join(ENGINES)}"
            raise UnsupportedError(cause)
        now = expression.sql("trino")
        written, as_read = expression.meta.get("presto_sketches", (now, now))
        try:
            zone = zones.known(str(self.settings["time_zone"])) if "time_zone" in self.settings else zones.NOT_GIVEN
            sql = translate(written if now == as_read else now, Target(route, engine, zone=zone)).sql
        except (Refusal, Unfit) as refusal:
            raise UnsupportedError(str(refusal)) from None
        return sql if options.get("pretty") else " ".join(line.strip() for line in sql.split("\n"))
