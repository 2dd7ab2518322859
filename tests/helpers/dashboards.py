"""A small warehouse for Presto and Trino, and seeded queries such as a dashboard over it would run."""

import random

from cli import load
from documents import sections

PAIRS = [heading for heading, text in sections("porting.md").items() if "-- ClickHouse\n" in text]
NUMBERS = "(SELECT high * 1000 + low AS i FROM UNNEST(sequence(0, {})) a(high), UNNEST(sequence(0, 999)) b(low))"
# Each day has some 3,000 users, and shares fewer with each later day. One country is small enough to stay sparse.
EVENTS = f"""(SELECT date_add('day', i % 40, DATE '2024-01-01') AS dt,
    CASE WHEN i % 97 = 0 THEN 'IS' WHEN i % 3 = 0 THEN 'DE' ELSE 'US' END AS country,
    IF(i % 7 < 2, 'desk', 'phone') AS device, i % 40 * 300 + i * i % 1000003 % 9000 AS user_id
    FROM {NUMBERS.format(149)})"""
TABLES = {
    "visits": f"SELECT * FROM {EVENTS} WHERE dt >= DATE '2024-02-03'",
    # A day is missing, which a frame of rows would not notice.
    "daily": f"""SELECT dt, country, device, CAST(approx_set(user_id) AS varbinary) AS users FROM {EVENTS}
        WHERE dt < DATE '2024-02-05' AND dt != DATE '2024-01-09' GROUP BY 1, 2, 3""",
    "patients": f"""SELECT i AS id, CAST(10000 + i * i % 211 AS varchar) AS zip,
        date_add('day', i * 7 % 101, DATE '1950-01-01') AS born FROM {NUMBERS.format(14)}""",
    "digests": f"""SELECT name, CAST(make_set_digest(i * step % size) AS varbinary) AS digest FROM {NUMBERS.format(39)},
        (VALUES ('users.id', 1, 30000), ('orders.id', 7, 900000), ('staff.id', 13, 2000)) t(name, step, size)
        GROUP BY name, i % 3""",
    "latency": f"""SELECT dt, CAST(tdigest_agg(user_id / 7e0) AS varbinary) AS millis,
        CAST(qdigest_agg(user_id % 50 * 512) AS varbinary) AS bytes FROM {EVENTS} WHERE day(dt) < 3 GROUP BY 1""",
    # Some keys, measures and sketches are NULL. No set is near the size at which it turns dense.
    "traffic": f"""SELECT dt, NULLIF(country, 'DE') AS country, device, IF(day(dt) != 5, count(*)) AS n,
        CAST(approx_set(IF(country = 'IS', user_id % 300, user_id)) AS varbinary) AS users,
        CAST(approx_set(user_id % 200) FILTER (WHERE day(dt) % 3 = 0 AND country != 'IS') AS varbinary) AS buyers,
        CAST(make_set_digest(user_id % 50) AS varbinary) AS shops,
        CAST(qdigest_agg(user_id % 4 * 1e0 + day(dt) % 3) AS varbinary) AS stars
        FROM {EVENTS} WHERE dt != DATE '2024-01-09' AND dt < DATE '2024-01-20' GROUP BY dt, country, device""",
}
SKETCHES = {"daily": ["--hll", "users"], "digests": ["--setdigest", "digest"]}
SKETCHES["latency"] = ["--tdigest", "millis", "--qdigest", "bytes"]
SKETCHES["traffic"] = ["--hll", "users,buyers", "--setdigest", "shops", "--qdigest", "stars"]
ROLL_UPS = {"daily": ["--key", "dt,country,device"], "digests": ["--key", "name"], "latency": ["--key", "dt"]}
ROLL_UPS["traffic"] = ["--key", "dt,country,device", "--sum", "n"]


def copy_tables(engine, db, roll_ups=False, only=TABLES):
    for table in only:
        # The importer wants a sketch in every table.
        query = f"SELECT *, CAST(NULL AS varbinary) AS nothing FROM memory.default.{table}"
        flags = ["--hll", "nothing", *SKETCHES.get(table, []), *ROLL_UPS.get(table, []) * roll_ups]
        load(db, "--presto-url", engine.url, "--query", query, *flags, table=table)


class Queries:
    """With `only_states`, they ask only what SQL alone can answer of a roll-up."""

    KEYS = ("dt", "country", "device", "date_trunc('week', dt)", "day(dt) / 7", "coalesce(country, 'other')")
    CONDITIONS = (
        "country = 'IS'",
        "country IS NULL",
        "device <> 'desk'",
        "dt >= DATE '2024-01-12'",
        "dt BETWEEN DATE '2024-01-03' AND DATE '2024-01-03' + INTERVAL '7' DAY",
        "dt < DATE '1969-12-31'",
        "country IN ('US', 'IS') AND day(dt) % 2 = 0",
        "n > 1000",
    )

    def __init__(self, seed, engine, only_states=False):
        self.random, self.engine, self.only_states = random.Random(seed), engine, only_states
        self.pick = lambda *choices: self.random.choice(choices)

    def __call__(self):
        return self.pick(self.grouped, self.grouped, self.nested, self.rolling, self.joined, self.live)()

    def condition(self):
        return self.pick(*self.CONDITIONS)

    def where(self):
        return self.pick("", "", f" WHERE {self.condition()}")

    def filtered(self, aggregate):
        return aggregate + self.pick("", "", f" FILTER (WHERE {self.condition()})")

    def union(self):
        return self.filtered(f"merge(CAST({self.pick('users', 'users', 'buyers')} AS HyperLogLog))")

    def measure(self):
        count, stars = f"cardinality({self.union()})", self.filtered("merge(CAST(stars AS qdigest(double)))")
        plain = [
            count,
            f"coalesce({count}, -1)",
            self.filtered(self.pick("sum(n)", "max(n)", "count(*)", "avg(n)", "min(dt)", "count(DISTINCT device)")),
            f"sum(n) / nullif({count}, 0)",
            f"round(100e0 * {count} / cardinality(merge(CAST(users AS HyperLogLog))), 1)",
        ]
        of_bytes = [
            f"cardinality(merge(CAST(IF({self.condition()}, users) AS HyperLogLog)))",
            f"{self.union()} IS NULL",
            f"CAST({self.union()} AS varbinary)",
            f"cardinality(CAST({self.union()} AS P4HyperLogLog))",
            f"cardinality({self.filtered('merge_set_digest(CAST(shops AS SetDigest))')})",
            f"value_at_quantile({stars}, {self.pick(0.1, 0.5, 0.99)})",
            "coalesce(cardinality(array_agg(country)), 0)",
        ]
        return self.pick(*plain, *of_bytes * (not self.only_states))

    def source(self):
        # SQL alone refuses a star that stands for sketches which it cannot read.
        columns = "dt, country, device, n, users, buyers" if self.only_states else "*"
        return self.pick("traffic", "traffic", f"(SELECT {columns} FROM traffic{self.where()})")

    def grouped(self):
        keys = self.random.sample(self.KEYS, self.random.randint(0, 2))
        grouping = ", ".join(self.pick(key, str(place)) for place, key in enumerate(keys, 1))
        if keys and all(key.isidentifier() for key in keys):
            grouping = self.pick(grouping, "CUBE ({})", "ROLLUP ({})", "GROUPING SETS (({}), ())").format(
                ", ".join(keys)
            )
        # An alias may be a column's name.
        items = [*keys, *(f"{self.measure()} AS {alias}" for alias in self.random.sample(["users", "n", "x"], 2))]
        having = self.pick("", "", f" HAVING cardinality({self.union()}) > 100")
        return (
            f"SELECT {', '.join(items)} FROM {self.source()}{self.where()}"
            + (f" GROUP BY {grouping}" if keys else "")
            + having
        )

    def by_day(self):
        return f"SELECT dt, {self.union()} AS users, sum(n) AS n FROM traffic{self.where()} GROUP BY dt"

    def nested(self):
        return self.pick(
            f"SELECT avg(c), count(c), max(c) FROM (SELECT cardinality(users) AS c FROM ({self.by_day()}))",
            f"WITH d AS ({self.by_day()}), e AS (SELECT * FROM d) SELECT cardinality(merge(users)), sum(n) FROM e",
            f"SELECT dt, country, device, n, cardinality(CAST(buyers AS HyperLogLog)) FROM traffic{self.where()}",
            f"SELECT dt, cardinality(users) FROM ({self.by_day()}) ORDER BY 2 DESC, dt LIMIT 3",
        )

    def rolling(self):
        days = self.random.randint(1, 9)
        frame = self.pick("", f"ROWS {days} PRECEDING", f"RANGE INTERVAL '{days}' DAY PRECEDING")
        frame = self.pick(frame, frame, f"ROWS BETWEEN {days} PRECEDING AND 1 PRECEDING")
        return f"""SELECT dt, cardinality(merge(users) OVER (ORDER BY dt {frame})), sum(n) OVER (ORDER BY dt {frame}),
            cardinality(users) - lag(cardinality(users)) OVER (ORDER BY dt) FROM ({self.by_day()})"""

    def joined(self):
        return f"""WITH a AS ({self.by_day()}), b AS ({self.by_day()})
            SELECT a.dt, b.dt AS later, b.n, cardinality(a.users) - cardinality(b.users)
            FROM a {self.pick("", "LEFT", "FULL")} JOIN b ON b.dt = date_add('day', {self.pick(1, 7)}, a.dt)"""

    def live(self):
        key, error = self.pick("country", "device"), self.pick("", ", 0.01", ", 0.04")
        both = f"""SELECT {key}, cardinality(merge(s)) FROM (SELECT {key}, CAST(users AS HyperLogLog) AS s FROM traffic
            UNION ALL SELECT {key}, {self.filtered("approx_set(user_id)").replace("n > 1000", "user_id > 9")}
            FROM visits GROUP BY 1) GROUP BY 1"""
        value = self.pick("user_id", "dt", "user_id / 7", "country || device", "user_id * 1e0", "CAST(dt AS timestamp)")
        sketch = f"approx_set(user_id{error if self.engine == 'Presto' else ''})"
        counts = f"SELECT {key}, approx_distinct({value}{error}), cardinality({sketch}) FROM visits GROUP BY 1"
        return both if self.only_states else self.pick(both, counts)
