"""Ten times the input should take ten times as long, and no more memory."""

from benchmarks.data import table
from benchmarks.queries import UNION
from benchmarks.report import Report, check, peak_memory, race
from harness.clickhouse import Server

FINEST = "prestoHLL(0.0040625)"
# The key of a KHyperLogLog of one row.
KEY = "reinterpretAsInt64(substring(arrayReduce('prestoKHLL', [number], [0]), 22, 8))"


def growth(report: Report, server: Server) -> None:
    rows = " UNION ALL ".join([f"SELECT * FROM {table(server, 'dense')}"] * 10)
    server.raw(f"CREATE TABLE tenfold ENGINE = MergeTree ORDER BY () AS {rows}")
    server.raw("OPTIMIZE TABLE tenfold FINAL")
    statements = [UNION + "tenfold", UNION + table(server, "dense_disk")]
    many, few = race(server, *statements)
    peaks = [peak_memory(server, sql) for sql in statements]
    server.raw("DROP TABLE tenfold SYNC")
    check(many.answer == few.answer, "a union is not idempotent")
    report.within("dense union, 2,000,000 rows", many.seconds, "200,000 rows", few.seconds, None)
    report.memory("dense union, 2,000,000 rows", peaks[0], "200,000 rows", peaks[1], None)

    # The same rows either way, so a cost that is quadratic in the sketch's size would show as ten times.
    server.raw(f"""CREATE OR REPLACE TABLE singles ENGINE = Memory
        AS SELECT number, arrayReduce('{FINEST}', [number]) AS s FROM numbers(4000000)""")
    for work, aggregate in [("building", f"{FINEST}(number)"), ("uniting one-entry sketches", "prestoHLLUnion(s)")]:
        inner = f"SELECT {aggregate} AS h FROM singles GROUP BY intDiv(number, {{}})"
        large, small = race(
            server, *(f"SELECT sum(prestoHLLCardinality(h)) FROM ({inner.format(n)})" for n in (8000, 800))
        )
        check(3_999_000 < int(large.answer) <= int(small.answer) <= 4_000_000, "the sparse counts are off")
        report.within(
            f"precision 16, {work}, 8,000 entries each", large.seconds, "800 each, as many rows", small.seconds, None
        )

    for count in (200_000, 2_000_000):
        server.raw(f"""CREATE OR REPLACE TABLE descending_{count} ENGINE = Memory
            AS SELECT number FROM numbers({count}) ORDER BY {KEY} DESC""")
    sql = "SELECT prestoKHLLCardinality(prestoKHLL({}, 256)(number, 1)) FROM descending_{}"
    large, small = race(server, sql.format(1_000_000, 2_000_000), sql.format(100_000, 200_000))
    check(abs(int(large.answer) - 2_000_000) < 20_000, "the KHLL count is off")
    report.within("2,000,000 descending keys, K = 1,000,000", large.seconds, "a tenth of both", small.seconds, None)
