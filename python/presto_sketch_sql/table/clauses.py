"""The clauses and literals that are translated. Their rules are in the modules that translate a query."""

from ..refusal import Refusal, Unfit
from .entry import Context, Group

GROUP = Group("Clauses", "clause")
GROUP.add("WITH, VALUES, DISTINCT, WHERE, GROUP BY, CUBE, ROLLUP, GROUPING SETS, GROUPING, HAVING, FILTER", "->", "")
GROUP.add(
    "ORDER BY, LIMIT, OFFSET, WITH TIES, UNION ALL, UNION DISTINCT, EXCEPT DISTINCT, INTERSECT DISTINCT", "->", ""
)
GROUP.add("CROSS JOIN, INNER JOIN, LEFT JOIN, RIGHT JOIN, FULL JOIN, USING, UNNEST, WITH ORDINALITY", "->", "")
GROUP.add("(SELECT …), IN (SELECT …), EXISTS, OVER, WINDOW, ROWS, RANGE, TRY, INSERT, CREATE VIEW", "->", "")
# 25.8 puts the wrong rows in the frame of a NULL.
RANGE_APART = "RANGE without the current row over a nullable key"
GROUP.add(RANGE_APART, "->", "", oldest=(26, 11))
BY_NAME = {entry.name: entry for entry in GROUP.entries}


def admit(context: Context, name: str, start: int) -> None:
    try:
        if name not in BY_NAME:
            raise Unfit("")
        context.admit(BY_NAME[name])
    except Unfit as cause:
        raise Refusal(name, str(cause), start) from None
