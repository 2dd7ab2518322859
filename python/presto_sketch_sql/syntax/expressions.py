"""The grammar of expressions, from the loosest operator to the tightest."""

import re
from collections.abc import Callable
from typing import TypeVar

from ..datatypes import Type, named
from ..refusal import Refusal
from .tokens import Cursor, Token
from .tree import Bound, Call, Lambda, Literal, Name, Node, Query, Sort, Subquery, Window

T = TypeVar("T")
RESERVED = """alter and as between by case cast constraint create cross cube deallocate delete describe distinct drop
    else end escape except execute exists extract false for from full group grouping having in inner insert intersect
    into is join left like natural not null on or order outer prepare recursive right rollup select table then true
    union unnest using values when where with"""
WITH_NO_BRACKETS = ("current_date", "current_timestamp", "localtimestamp", "current_time", "localtime", "current_user")
UNITS = ("year", "month", "day", "hour", "minute", "second")


class Expressions(Cursor):
    def query(self) -> Query:
        raise NotImplementedError

    def listed(self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.take(","):
            items.append(item())
        return items

    def bracketed(self, item: Callable[[], T]) -> T:
        self.expect("(")
        result = item()
        self.expect(")")
        return result

    def at_identifier(self) -> bool:
        token = self.peek()
        return token.kind == "quoted" or token.kind == "word" and token.text.lower() not in RESERVED.split()

    def at_query(self) -> bool:
        """Whether the next bracket holds a whole query, and not an expression or a join that starts with one."""
        if not self.at("("):
            return False
        if self.peek(1).text.lower() in ("select", "with", "values"):
            return True
        start = self.place
        self.place += 1
        try:
            if not self.at_query():
                return False
            self.bracketed(self.query)
            return bool(self.take(")", "union", "except", "intersect", "order", "limit", "offset", "fetch"))
        finally:
            self.place = start

    def identifier(self) -> str:
        if not self.at_identifier():
            raise self.unexpected("a name")
        token = self.next()
        return token.text[1:-1].replace('""', '"') if token.kind == "quoted" else token.text

    def name(self) -> Name:
        name = Name(self.peek().start, [self.identifier()])
        while self.at(".") and not self.at(". *"):
            self.next()
            name.parts.append(self.identifier())
        return name

    def string(self) -> Literal:
        if self.peek().kind != "string":
            raise self.unexpected("a string")
        token = self.next()
        return Literal(token.start, "string", token.text[1:-1].replace("''", "'"))

    def type(self) -> Type:
        first = self.peek()
        name = self.identifier().lower()
        if name == "double":
            self.take("precision")
        parts: list[tuple[str, Type | int]] = []
        if self.at("("):
            parts = self.bracketed(lambda: self.listed(lambda: self._type_part(name == "row")))
        if self.take("with time zone", "without time zone") == "with time zone":
            name += " with time zone"
        return named(name, parts, self.text[first.start : self.peek(-1).end])

    def _type_part(self, is_field: bool) -> tuple[str, Type | int]:
        if self.peek().text.isdigit():
            return "", int(self.next().text)
        has_name = is_field and self.peek(1).kind == "word" and self.peek(1).text.lower() not in ("with", "precision")
        return self.identifier().lower() if has_name else "", self.type()

    def expression(self) -> Node:
        return self._joined("or", lambda: self._joined("and", self._negation))

    def _joined(self, word: str, item: Callable[[], Node]) -> Node:
        items = [item()]
        token = self.peek()
        while self.take(word):
            items.append(item())
        return _call(token, word, items) if items[1:] else items[0]

    def _negation(self) -> Node:
        token = self.peek()
        return _call(token, "not", [self._negation()]) if self.take("not") else self._predicate()

    def _predicate(self) -> Node:
        left, token = self._value(), self.peek()
        if self.peek(3).text.lower() in ("select", "with") and (words := self.take("= any", "= some", "<> all")):
            among = Subquery(token.start, "in", self.bracketed(self.query), left)
            return _call(token, "not", [among]) if words == "<> all" else among
        if operator := self.take("=", "<>", "!=", "<", "<=", ">", ">="):
            if self.peek().text.lower() in ("all", "any", "some") and self.peek(2).text.lower() in ("select", "with"):
                raise Refusal(f"{operator} {self.peek().text}", "compare with min or max, or use IN", token.start)
            return _call(token, operator.replace("!=", "<>"), [left, self._value()])
        if words := self.take("is null", "is not null"):
            return _call(token, words, [left])
        if words := self.take("is distinct from", "is not distinct from"):
            return _call(token, words, [left, self._value()])
        words = self.take("between", "in", "like", "not between", "not in", "not like")
        if not words:
            return left
        result = self._test(self.peek(-1), left)
        return _call(token, "not", [result]) if words.startswith("not") else result

    def _test(self, token: Token, left: Node) -> Node:
        name = token.text.lower()
        if name == "in":
            if self.at_query():
                return Subquery(token.start, "in", self.bracketed(self.query), left)
            return _call(token, name, [left, *self.bracketed(lambda: self.listed(self.expression))])
        arguments = [left, self._value()]
        if self.expect("and") if name == "between" else self.take("escape"):
            arguments.append(self._value())
        return _call(token, name, arguments)

    def _value(self, level: int = 0) -> Node:
        levels = [("||",), ("+", "-"), ("*", "/", "%")]
        if level == len(levels):
            return self._signed()
        left = self._value(level + 1)
        while operator := self.take(*levels[level]):
            left = _call(self.peek(-1), operator, [left, self._value(level + 1)])
        return left

    def _signed(self) -> Node:
        token = self.peek()
        if self.at("-") and self.peek(1).kind == "number":
            self.next()
            return Literal(token.start, "number", "-" + self.next().text)
        if sign := self.take("-", "+"):
            return _call(token, "negate", [self._signed()]) if sign == "-" else self._signed()
        value = self._primary()
        while True:
            token = self.peek()
            if self.take("["):
                value = _call(token, "subscript", [value, self.expression()], "[…]")
                self.expect("]")
            elif self.take("."):
                value = _call(token, "field", [value, Literal(token.start, "string", self.identifier().lower())])
            elif self.take("at time zone"):
                value = _call(token, "at time zone", [value, self._primary()], "AT TIME ZONE")
            else:
                return value

    def _primary(self) -> Node:
        token, following = self.peek(), self.peek(1)
        word = token.text.lower()
        if token.kind == "number":
            return Literal(token.start, "number", self.next().text)
        if token.kind == "string":
            return self.string()
        if self.take("null", "true", "false"):
            return Literal(token.start, word)
        if self.at_query():
            return Subquery(token.start, "scalar", self.bracketed(self.query))
        if self.at("("):
            items = self.bracketed(lambda: self.listed(self.expression))
            return _call(token, "row", items, "a row") if items[1:] else items[0]
        if self.take("exists"):
            return Subquery(token.start, "exists", self.bracketed(self.query))
        if self.take("case"):
            return self._case(token)
        if self.take("array ["):
            items = [] if self.at("]") else self.listed(self.expression)
            self.expect("]")
            return _call(token, "array", items)
        if word == "interval" and "string" in (following.kind, following.text in "+-" and self.peek(2).kind):
            return self._interval(self.next())
        if word == "x" and following.kind == "string":
            self.next()
            return Literal(token.start, "binary", self.string().text)
        if self.at_identifier() and following.kind == "string":
            to = self.type()
            return Call(token.start, "literal", [self.string()], f"{token.text} '…'", to)
        if word in WITH_NO_BRACKETS and following.text != "(":
            return _call(self.next(), word, [])
        if following.text == "(" and (self.at_identifier() or word in ("cast", "extract", "grouping")):
            return self._function(self.next())
        if not self.at_identifier():
            raise self.unexpected("an expression")
        return self.name()

    def _case(self, token: Token) -> Node:
        subject = None if self.at("when") else self.expression()
        arguments: list[Node] = []
        while self.take("when") or not arguments and self.expect("when"):
            when = self.peek(-1)
            test = self.expression()
            self.expect("then")
            arguments += [_call(when, "=", [subject, test]) if subject else test, self.expression()]
        arguments.append(self.expression() if self.take("else") else Literal(token.start, "null"))
        self.expect("end")
        return _call(token, "case", arguments)

    def _interval(self, token: Token) -> Node:
        sign, amount, units = self.take("-", "+"), self.string(), self.expect(*UNITS)
        if self.take("to"):
            units += " to " + self.expect(*UNITS)
        interval = _call(token, "interval", [amount, Literal(token.start, "string", units)])
        return _call(token, "negate", [interval]) if sign == "-" else interval

    def _function(self, token: Token) -> Node:
        call = _call(token, token.text.lower().strip('"'), [])
        self.expect("(")
        if call.name in ("cast", "try_cast"):
            call.arguments.append(self.expression())
            self.expect("as")
            call.to = self.type()
        elif call.name == "extract":
            call.name = self.identifier().lower()
            call.written += f"({self.peek(-1).text} FROM …)"
            self.expect("from")
            call.arguments.append(self.expression())
        elif call.name == "position":
            sought = self._value()
            self.expect("in")
            call.name, call.arguments = "strpos", [self._value(), sought]
        elif call.name == "trim":
            self._trim(call)
        elif re.fullmatch("json_(value|query|exists|object|array)", call.name):
            raise Refusal(token.text, "json_extract_scalar is", token.start)
        elif not self.take("*") and not self.at(")"):
            call.is_distinct = self.take("distinct", "all") == "distinct"
            call.arguments = self.listed(self._argument)
            while call.name == "substring" and self.take("from", "for"):
                call.arguments.append(self.expression())
            call.order = self.order()
        self.expect(")")
        if self.take("within group"):
            call.order = self.bracketed(self.order)
        if self.take("filter ( where"):
            call.filter = self.expression()
            self.expect(")")
        call.ignores_nulls = self.take("ignore nulls", "respect nulls") == "ignore nulls"
        if self.take("over"):
            call.window = self.window() if self.at("(") else Window(self.peek().start, self.identifier().lower())
        return call

    def _trim(self, call: Call) -> None:
        call.name = {"leading": "ltrim", "trailing": "rtrim"}.get(self.take("both", "leading", "trailing"), "trim")
        call.arguments = [] if self.at("from") else self.listed(self.expression)
        if self.take("from"):
            call.arguments.insert(0, self.expression())

    def _argument(self) -> Node:
        ahead = 1
        while self.at("(") and (self.peek(ahead).kind in ("word", "quoted") or self.peek(ahead).text == ","):
            ahead += 1
        if self.peek(ahead + self.at("(")).text != "->":
            return self.expression()
        start = self.peek().start
        names = self.bracketed(lambda: self.listed(self.identifier)) if self.at("(") else [self.identifier()]
        self.expect("->")
        return Lambda(start, [name.lower() for name in names], self.expression())

    def order(self) -> list[Sort]:
        return self.listed(self._sort) if self.take("order by") else []

    def _sort(self) -> Sort:
        start, key = self.peek().start, self.expression()
        is_descending = self.take("asc", "desc") == "desc"
        return Sort(start, key, is_descending, self.take("nulls first", "nulls last") == "nulls first")

    def window(self) -> Window:
        window = Window(self.peek().start)
        self.expect("(")
        if self.at_identifier() and self.peek().text.lower() not in ("partition", "rows", "range", "groups"):
            window.base = self.identifier().lower()
        window.partition = self.listed(self.expression) if self.take("partition by") else []
        window.order = self.order()
        window.unit = self.take("rows", "range")
        if window.unit:
            has_end = self.take("between")
            window.bounds.append(self._bound())
            window.bounds.append(
                self._bound() if has_end and self.expect("and") else Bound(window.start, "current row")
            )
        self.expect(")")
        return window

    def _bound(self) -> Bound:
        start = self.peek().start
        if side := self.take("unbounded preceding", "unbounded following", "current row"):
            return Bound(start, side)
        offset = self._value()
        return Bound(start, self.expect("preceding", "following"), offset)


def _call(token: Token, name: str, arguments: list[Node], written: str = "") -> Call:
    return Call(token.start, name, arguments, written or token.text)
