"""Text and bytes. Trino counts characters, and most of ClickHouse's functions count bytes."""

import re

from ..datatypes import BIGINT, INTEGER, VARCHAR
from ..refusal import Unfit
from ..text import quoted
from ..values import Value, string
from .entry import Call, Group, is_template, stopping
from .numbers import decimal_text

GROUP = Group("Text")
# Java's whitespace.
SPACES = r"\t-\r\x1c- \x{1680}\x{2000}-\x{2006}\x{2008}-\x{200a}\x{2028}\x{2029}\x{205f}\x{3000}"
# The Greek letters whose capital is one character in Java, and two in ICU.
SMALL = "".join(
    chr(code)
    for code in range(0x1F80, 0x1FF4)
    if chr(code).islower() and len(chr(code).title()) == 1 < len(chr(code).upper())
)


def _count(sql: str) -> Value:
    return Value(f"toInt64({sql})", BIGINT, span=(0, 2**31))


def escaped(text: str) -> str:
    """For a regular expression."""
    return re.sub(r"([][\\.^$|?*+(){}-])", r"\\\1", text)


def characters(text: Value) -> str:
    return f"ngrams(ifNull({text}, ''), 1)"


def _of_text(text: Value, sql: str) -> str:
    """For a function that counts bytes in a varbinary, which a String column may be though no comment says so."""
    if text.constant is not None or is_template(text.sql) or text.sql.startswith("toString("):
        return sql
    return stopping(f"NOT isValidUTF8({text})", "a String is not text; give its column the comment varbinary", sql)


GROUP.add("length", "varchar -> bigint", lambda call, text: _count(_of_text(text, f"lengthUTF8({text})")))
GROUP.add("length", "varbinary -> bigint", lambda call, text: _count(f"length({text})"))


@GROUP.rule("||", "varchar, varchar -> varchar", form="{0} || {1}")
@GROUP.rule("concat", "varchar, varchar, ... -> varchar")
def _concat(call: Call, *texts: Value) -> Value:
    if all(it.constant is not None for it in texts):
        return string("".join(it.constant for it in texts))
    sql = f"concat({', '.join(it.sql for it in texts)})"
    return Value(sql, VARCHAR, is_never_null=all(it.is_never_null for it in texts))


@GROUP.rule("concat_ws", "'separator', varchar, ... -> varchar", sees_nulls=True, engines=("trino",))
def _concat_ws(call: Call, separator: Value, *texts: Value) -> str:
    return f"arrayStringConcat([{', '.join(it.sql for it in texts)}], {separator})"


# Trino maps each character by itself, to one character.
@GROUP.rule("lower", "varchar -> varchar")
def _lower(call: Call, text: Value) -> str | Value:
    if text.constant is not None and text.constant.isascii():
        return string(text.constant.lower())
    return f"lowerUTF8(replaceAll(replaceAll({text}, 'İ', 'i'), 'Σ', 'σ'))"


@GROUP.rule("upper", "varchar -> varchar")
def _upper(call: Call, text: Value) -> str | Value:
    if text.constant is not None and text.constant.isascii():
        return string(text.constant.upper())
    special = f"translateUTF8(_letter, '{SMALL}', '{''.join(map(str.title, SMALL))}')"
    capital = f"if(lengthUTF8(upperUTF8(_letter)) = 1, upperUTF8(_letter), {special})"
    by_letter = f"arrayStringConcat(arrayMap(_letter -> {capital}, {characters(text)}))"
    return f"if(lengthUTF8(upperUTF8({text})) != lengthUTF8({text}), {by_letter}, upperUTF8({text}))"


@GROUP.rule("trim, ltrim, rtrim", "varchar -> varchar; varchar, 'characters' -> varchar")
def _trim(call: Call, text: Value, removed: Value | None = None) -> str:
    if removed and not removed.constant:
        return text.sql
    run = f"[{escaped(removed.constant) if removed else SPACES}]+"
    sql = text.sql if call.name == "rtrim" else f"replaceRegexpOne({text}, {quoted('^' + run)}, '')"
    return sql if call.name == "ltrim" else f"replaceRegexpOne({sql}, {quoted(run + '$')}, '')"


@GROUP.rule("substr, substring", "varchar, int -> varchar; varchar, int, int -> varchar")
def _substring(call: Call, text: Value, start: Value, length: Value | None = None) -> str:
    """Trino gives '' for a start of 0 or before the text, and for a negative length."""
    rest = "" if length is None else f", {length}" if length.bounds[0] >= 0 else f", if({length} < 0, 0, {length})"
    if start.bounds[0] > 0:
        return _of_text(text, f"substringUTF8({text}, {start}{rest})")
    size = f"toInt64(lengthUTF8({text}))"
    first = f"multiIf({start} = 0 OR {start} < -{size}, {size} + 1, {start} < 0, {size} + {start} + 1, {start})"
    return _of_text(text, f"substringUTF8({text}, {first}{rest})")


GROUP.add("strpos", "varchar, varchar -> bigint", lambda call, text, sought: _count(f"positionUTF8({text}, {sought})"))
GROUP.add("starts_with", "varchar, varchar -> boolean", "startsWith({0}, {1})", engines=("trino",))


@GROUP.rule("reverse", "varchar -> varchar")
def _reverse(call: Call, text: Value) -> str:
    return _of_text(text, f"if(isNull({text}), NULL, arrayStringConcat(arrayReverse({characters(text)})))")


@GROUP.rule("replace", "varchar, varchar -> varchar; varchar, varchar, varchar -> varchar")
def _replace(call: Call, text: Value, old: Value, new: Value | None = None) -> str:
    sql = f"replaceAll({text}, {old}, {new or quoted('')})"
    if old.constant or new is None:
        return sql
    return stopping(f"{old} = ''", "replace of an empty text is not translated", sql)


@GROUP.rule("lpad, rpad", "varchar, #size, 'padding' -> varchar")
def _pad(call: Call, text: Value, size: Value, padding: Value) -> str:
    if not 0 <= size.constant <= 10_000 or not padding.constant:
        raise Unfit("it needs some padding, and a size from 0 to 10,000")
    filler = quoted((padding.constant * size.constant)[: size.constant])
    kept = f"substringUTF8({text}, 1, {size})"
    missing = f"substringUTF8({filler}, 1, {size} - toInt64(lengthUTF8({kept})))"
    return f"concat({missing}, {kept})" if call.name == "lpad" else f"concat({kept}, {missing})"


def _pieces(text: str, separator: Value) -> str:
    if not separator.constant:
        raise Unfit("its separator is empty")
    return f"splitByString({separator}, {text})"


GROUP.add("split", "varchar, 'separator' -> array(varchar)", lambda call, text, by: _pieces(text.sql, by))


@GROUP.rule("split", "varchar, 'separator', #count -> array(varchar)")
def _split_at_most(call: Call, text: Value, separator: Value, count: Value) -> str:
    if count.constant < 1:
        raise Unfit("its limit is not positive")
    pieces = _pieces(text.sql, separator)
    rest = f"[arrayStringConcat(arraySlice({pieces}, {count}), {separator})]"
    return f"if(length({pieces}) > {count}, arrayConcat(arrayResize({pieces}, {count.constant - 1}), {rest}), {pieces})"


@GROUP.rule("split_part", "varchar, 'separator', int -> varchar")
def _split_part(call: Call, text: Value, separator: Value, place: Value) -> str:
    pieces = _pieces(f"ifNull({text}, '')", separator)
    sql = f"arrayElementOrNull({pieces}, {place})"
    sql = sql if place.bounds[0] > 0 else call.failing(f"{place} < 1", "split_part counts from 1", sql)
    return f"if(isNull({text}), NULL, {sql})"


@GROUP.rule("like", "varchar, varchar -> boolean; unknown, 'like' -> boolean", form="{0} LIKE {1}")
@GROUP.rule("like", "varchar, 'like', 'escape' -> boolean", form="{0} LIKE {1} ESCAPE {2}")
def _like(call: Call, text: Value, pattern: Value, escape: Value | None = None) -> str:
    """A backslash is plain in Trino, and always escapes in ClickHouse."""
    if pattern.constant is None:
        # 25.8 wants no constant text with a varying pattern.
        return rf"materialize({text}) LIKE replaceAll({pattern}, '\\', '\\\\')"
    mark = escape.constant if escape else None
    if mark is not None and len(mark) != 1:
        raise Unfit("its escape is not one character")
    result, letters = "", iter(pattern.constant)
    for letter in letters:
        is_escaped = letter == mark
        if is_escaped and (letter := next(letters, "")) not in ("%", "_", mark):
            raise Unfit("its escape is not followed by %, _ or itself")
        result += "\\" * (letter == "\\" or is_escaped and letter in "%_") + letter
    return f"{text} LIKE {quoted(result)}"


@GROUP.rule("translate", "varchar, 'characters', 'characters' -> varchar", engines=("trino",))
def _translate(call: Call, text: Value, old: Value, new: Value) -> str:
    pairs = {letter: new.constant[place : place + 1] for place, letter in reversed(list(enumerate(old.constant)))}
    if not pairs:
        return text.sql
    olds, news = (", ".join(map(quoted, it)) for it in (pairs, pairs.values()))
    letters = f"arrayMap(_letter -> transform(_letter, [{olds}], [{news}], _letter), {characters(text)})"
    return f"if(isNull({text}), NULL, arrayStringConcat({letters}))"


@GROUP.rule("format", "'printf', any, ... -> varchar", sees_nulls=True, engines=("trino",))
def _format(call: Call, pattern: Value, *values: Value) -> str:
    parts, rest = [], iter(values)
    for piece in re.findall(r"%(?:\.[0-9]|0[1-9])?.?|[^%]+", pattern.constant, re.DOTALL):
        if piece == "%%" or piece[0] != "%":
            parts.append(quoted(piece.replace("%%", "%")))
        elif value := next(rest, None):
            parts.append(_formatted(piece, value))
        else:
            raise Unfit("its format needs more values")
    return f"concat('', {', '.join(parts) or quoted('')})"


def _formatted(piece: str, value: Value) -> str:
    of = value.type
    if piece == "%s" and of.name in ("varchar", "date") or piece in ("%s", "%d") and of.is_integer:
        return f"ifNull(toString({value}), 'null')"
    if re.fullmatch("%0[1-9]d", piece) and of.is_integer:
        digits, size = f"toString(abs(toInt128({value})))", int(piece[2])
        zeros = f"repeat('0', greatest({size} - ({value} < 0) - toInt64(length({digits})), 0))"
        return f"ifNull(concat(if({value} < 0, '-', ''), {zeros}, {digits}), {quoted('null'.rjust(size))})"
    if re.fullmatch(r"%\.[0-9]f", piece) and of.name in ("double", "decimal"):
        # Java rounds the shortest digits that stand for a double, and cuts "null" to the precision.
        places = int(piece[2])
        amount = f"abs({value})" if of.name == "decimal" else f"if(abs({value}) < 1e-20, 0, abs({value}))"
        digits = decimal_text(f"round(toDecimal256OrNull(toString({amount}), {places + 1}), {places})", places)
        is_negative = f"{value} < 0" + f" OR 1 / {value} < 0" * of.is_float
        sql = f"ifNull(concat(if({is_negative}, '-', ''), {digits}), {quoted('null'[:places])})"
        message = "format of NaN or of a huge number is not translated"
        return stopping(f"NOT abs({value}) < 1e15", message, sql) if of.is_float else sql
    raise Unfit(f"its format has {piece} for {of}")


@GROUP.rule("chr", "#code -> varchar")
def _chr(call: Call, code: Value) -> Value:
    if not 0 <= code.constant <= 0x10FFFF or 0xD800 <= code.constant <= 0xDFFF:
        raise Unfit(f"{code} is no character")
    return string(chr(code.constant))


@GROUP.rule("codepoint", "'character' -> integer")
def _codepoint(call: Call, text: Value) -> Value:
    if len(text.constant) != 1:
        raise Unfit("it takes one character")
    return Value(str(ord(text.constant)), INTEGER, ord(text.constant))


GROUP.add("to_utf8", "varchar -> varbinary", "{0}")
GROUP.add("to_hex", "varbinary -> varchar", "hex({0})")
GROUP.add("to_base64", "varbinary -> varchar", "base64Encode({0})")
GROUP.add("crc32", "varbinary -> bigint", "toInt64(CRC32({0}))")
for _name in ("md5", "sha1", "sha256", "sha512"):
    # A FixedString would lose its last zeros as a String.
    GROUP.add(_name, "varbinary -> varbinary", f"unhex(hex({_name.upper()}({{0}})))")


@GROUP.rule("from_utf8", "varbinary -> varchar")
def _from_utf8(call: Call, data: Value) -> str:
    return stopping(f"NOT isValidUTF8({data})", "from_utf8 of bytes that are not UTF-8 is not translated", data.sql)


@GROUP.rule("from_hex", "varchar -> varbinary")
def _from_hex(call: Call, text: Value) -> str:
    return call.failing(f"NOT match({text}, '^([0-9a-fA-F]{{2}})*$')", "a text is not hex", f"unhex({text})")


@GROUP.rule("from_base64", "varchar -> varbinary")
def _from_base64(call: Call, text: Value) -> str:
    is_other = f"length({text}) % 4 != 0 OR NOT match({text}, '^[A-Za-z0-9+/]*={{0,2}}$')"
    return stopping(is_other, "a text is not base64 with its padding", f"tryBase64Decode({text})")
