"""docs/moving.md as it is written, on live Trino and an official server, while the table changes."""

import os
import subprocess

from cli import TRANSLATOR
from documents import code_blocks, run_blocks, sql_blocks
from harness import DIST
from harness.clickhouse import HELPER, NEWEST, official
from harness.presto import Presto

PAGE = "moving.md"
COUNTS = "SELECT dt, cardinality(merge(CAST(users AS HyperLogLog))) FROM {} GROUP BY 1 ORDER BY 1"
VISITS = (
    "CREATE TABLE visits ORDER BY dt AS SELECT toDate('2024-04-01') AS dt, 'NL' AS country, toInt64(number) AS user_id"
)


def day(date, first_user=0):
    users = f"UNNEST(sequence({first_user}, {first_user + 99})) t (id)"
    return f"SELECT 'NL' AS country, CAST(approx_set(id) AS varbinary) AS users, DATE '{date}' AS dt FROM {users}"


def test_the_page(cluster, lake, tmp_path):
    trino = Presto(cluster.trino.url, "Trino", Catalog="hive", Schema="stats")
    trino.rows("CREATE SCHEMA stats")
    trino.rows(f"CREATE TABLE daily WITH (partitioned_by = ARRAY['dt']) AS {day('2024-02-01')}")
    trino.rows(f"INSERT INTO daily {day('2024-03-30')}")
    (tmp_path / "dashboards").mkdir()
    (tmp_path / "dashboards/users.sql").write_text(COUNTS.format("hive.stats.daily"))
    [crontab] = code_blocks(PAGE, "Keep it equal", "crontab")
    night, week = (line.split(maxsplit=5)[5].replace("/etc/", "") for line in crontab.splitlines())
    [dashboards] = code_blocks(PAGE, "Move the dashboards", "sh")

    with official(tmp_path / "server", NEWEST, HELPER) as server:
        env = os.environ | {"CLICKHOUSE": server.url, "TRINO": trino.url, "CATALOG": "hive", "SCHEMA": "stats"}
        env |= {"PATH": f"{DIST}/bin:{TRANSLATOR}:{env['PATH']}", "FOLDER": str(lake / "way_back")}

        def shell(commands, status=0):
            done = subprocess.run(["sh", "-ec", commands], cwd=tmp_path, env=env, capture_output=True, text=True)
            assert done.returncode == status, done.stdout + done.stderr
            return done.stdout

        def ours(table):
            return server.rows(
                f"SELECT dt, prestoHLLCardinality(prestoHLLUnion(users)) FROM {table} GROUP BY 1 ORDER BY 1"
            )

        said = shell("\n".join(code_blocks(PAGE, "Copy the schema", "sh")))
        assert "daily: newest day 2024-03-30; last run" in said
        for date, job in [("2024-03-31", night), ("2024-03-30", night), ("2024-02-01", week)]:
            trino.rows(f"INSERT INTO daily {day(date, 500)}")
            shell(dashboards, status=1)
            assert shell(job).startswith("daily: ok") and ours("daily") == trino.rows(COUNTS.format("daily"))
        shell(dashboards)
        assert server.rows((tmp_path / "clickhouse.sql").read_text().rstrip(";\n")) == ours("daily")

        # Both jobs build the first day.
        server.raw(f"{VISITS} FROM numbers(100)")
        trino.rows(f"INSERT INTO daily {day('2024-04-01')}")
        everything = trino.rows(COUNTS.format("daily"))
        run_blocks(server, sql_blocks(PAGE, "Cut over"))
        shell(*code_blocks(PAGE, "Cut over", "sh"))
        assert (
            ours("daily_all") == everything
            and server.value("SELECT count() FROM daily_all WHERE dt = '2024-04-01'") == 1
        )

        trino.rows("DELETE FROM daily WHERE dt = DATE '2024-04-01'")
        server.raw("INSERT INTO daily_live SELECT '2024-03-31', 'a trial', prestoHLL(-1)")
        printed = shell(*code_blocks(PAGE, "The way back", "sh")).split("after USE hive.default")[1]
        there = Presto(trino.url, "Trino", Catalog="hive", Schema="default")
        there.rows("CREATE SCHEMA IF NOT EXISTS hive.default")
        for statement in printed.split(";")[:-1] + code_blocks(PAGE, "The way back", "trino"):
            there.rows(statement)
        assert trino.rows(COUNTS.format("daily")) == everything
