"""The grammar of statements and queries."""

from ..refusal import Refusal
from .expressions import Expressions
from .tree import Call, Combination, Grouping, Item, Join, Name, Node, Query, Select, Source, Star, Statement, Unnest

# These are not reserved, but where an alias may stand they start a clause.
CLAUSES = ("limit", "offset", "fetch", "window", "tablesample", "match_recognize")
JOINS = [f"{side}{outer} join" for side in ("left", "right", "full") for outer in ("", " outer")]


def parse(text: str, start: int, end: int) -> Statement:
    return Queries(text, start, end).statement()


class Queries(Expressions):
    def __init__(self, text: str, start: int, end: int) -> None:
        super().__init__(text, start, end)
        self.sources: set[str] = set()

    def statement(self) -> Statement:
        first = self.peek()
        verb = self.take("insert into", "create view", "create or replace view")
        if not verb and first.text.lower() not in ("select", "with", "values", "("):
            raise Refusal(f"{first.text:.40}", "only queries, INSERT and CREATE VIEW are", first.start)
        table = self.name() if verb else None
        columns = self._columns() if verb == "insert into" and not self.at_query() else []
        if verb.endswith("view"):
            self.expect("as")
        statement = Statement(first.start, self.query(), verb, table, self.sources, columns)
        if self.peek().kind != "end":
            raise self.unexpected("the end of the statement")
        return statement

    def query(self) -> Query:
        start = self.peek().start
        if self.at("with recursive"):
            raise Refusal("WITH RECURSIVE", start=start)
        named = self.listed(self._named_query) if self.take("with") else []
        query = Query(start, self._combined(), named, self.order())
        if self.take("offset"):
            query.offset = self._count()
            self.take("row", "rows")
        if self.take("limit"):
            query.limit = None if self.take("all") else self._count()
        elif self.take("fetch first", "fetch next"):
            query.limit = self._count() if self.peek().kind == "number" else 1
            self.expect("row", "rows")
            query.keeps_ties = self.expect("only", "with ties") == "with ties"
        return query

    def _count(self) -> int:
        if self.peek().kind != "number" or not self.peek().text.isdigit():
            raise self.unexpected("a whole number")
        return int(self.next().text)

    def _columns(self) -> list[str]:
        return self.bracketed(lambda: self.listed(self.identifier)) if self.at("(") else []

    def _named_query(self) -> Source:
        start, name, columns = self.peek().start, self.identifier(), self._columns()
        self.expect("as")
        return Source(start, self.bracketed(self.query), name.lower(), columns)

    def _combined(self, is_tight: bool = False) -> Select | Combination | Query:
        """INTERSECT binds more tightly than UNION and EXCEPT."""
        left = self._simple() if is_tight else self._combined(is_tight=True)
        while word := self.take(*["intersect"] if is_tight else ["union", "except"]):
            start = self.peek(-1).start
            operator = f"{word} {self.take('all', 'distinct') or 'distinct'}"
            right = self._simple() if is_tight else self._combined(is_tight=True)
            if not (isinstance(left, Combination) and left.operator == operator):
                left = Combination(start, operator, [Query(left.start, left)])
            left.parts.append(Query(right.start, right))
        return left

    def _simple(self) -> Select | Combination | Query:
        start = self.peek().start
        if self.at("("):
            return self.bracketed(self.query)
        if self.expect("select", "values") == "values":
            return Query(start, Combination(start, "values", self.listed(self._row)))
        is_distinct = self.take("distinct", "all") == "distinct"
        select = Select(start, self.listed(self._item), is_distinct)
        if self.take("from"):
            self._from(select)
        select.where = self.expression() if self.take("where") else None
        select.group = self.listed(self._grouping) if self.take("group by") else []
        select.having = self.expression() if self.take("having") else None
        while self.take("," if select.windows else "window"):
            select.window_names.append(self.identifier().lower())
            self.expect("as")
            select.windows.append(self.window())
        return select

    def _row(self) -> Query:
        row = self.expression()
        cells = row.arguments if isinstance(row, Call) and row.name == "row" else [row]
        return Query(row.start, Select(row.start, [Item(cell.start, cell, None) for cell in cells]))

    def _alias(self) -> str | None:
        is_clause = self.peek().text.lower() in CLAUSES
        return self.identifier() if self.take("as") or self.at_identifier() and not is_clause else None

    def _item(self) -> Item:
        start, place = self.peek().start, self.place
        if self.take("*"):
            return Item(start, Star(start), None)
        if self.at_identifier():
            table = self.name()
            if self.take(". *"):
                return Item(start, Star(start, table.lowered[-1]), None)
            self.place = place
        return Item(start, self.expression(), self._alias())

    def _from(self, select: Select) -> None:
        if self.at("(") and not self.at_query():
            self.bracketed(lambda: self._from(select))
        else:
            select.source = self._source()
        follows_comma = False
        while words := self.take(",", "join", "inner join", "cross join", *JOINS):
            start = self.peek(-len(words.split())).start
            join = Join(start, {",": "cross", "join": "inner"}.get(words, words.split()[0]), self._source())
            follows_comma |= words == ","
            if join.kind != "cross" and self.expect("on", "using") == "on":
                join.on = self.expression()
            elif join.kind != "cross":
                join.using = [name.lower() for name in self._columns()]
            # A comma binds more loosely than JOIN, which shows only in these.
            if follows_comma and (join.kind in ("right", "full") or join.using):
                raise Refusal(f"{words.upper()} after a comma", "write CROSS JOIN for the comma", start)
            select.joins.append(join)

    def _source(self) -> Source:
        start = self.peek().start
        if self.at("lateral ("):
            raise Refusal(self.peek().text, start=start)
        if self.take("unnest"):
            values = self.bracketed(lambda: self.listed(self.expression))
            source = Source(start, Unnest(start, values, bool(self.take("with ordinality"))))
        else:
            source = Source(start, self.bracketed(self.query) if self.at("(") else self.name())
        if isinstance(source.of, Name):
            self.sources.add(source.of.lowered[-1])
        source.alias = (self._alias() or "").lower()
        source.columns = self._columns() if source.alias else []
        return source

    def _grouping(self) -> Grouping:
        start, kind = self.peek().start, self.take("cube", "rollup", "grouping sets")
        return Grouping(start, kind, self.bracketed(lambda: self.listed(self._keys)) if kind else [self._keys()])

    def _keys(self) -> list[Node]:
        if self.take("( )"):
            return []
        key = self.expression()
        return key.arguments if isinstance(key, Call) and key.name == "row" else [key]
