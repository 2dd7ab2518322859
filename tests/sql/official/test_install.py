"""presto-sketch install-functions and helper-files."""

import contextlib
import json
from xml.etree import ElementTree

import pytest

from cli import presto_sketch
from engines import NATIVE
from harness.clickhouse import HELPER, Server, official
from harness.shards import two_shards

pytestmark = pytest.mark.sampled(5)

MACROS = "SELECT name FROM system.functions WHERE notEmpty(create_query)"
SQL_ALONE = {"prestoHLLState", "prestoHLLStateWith", "prestoHLLUniqCardinality", "prestoHLLFromUnpatched"}
SQL_ALONE |= {"prestoHLLUniqMerge", "prestoHLLUniqUnionOf"}


def install(server, *options, **expectations):
    return presto_sketch("install-functions", "--url", server.url, *options, **expectations)


def public(server):
    return {name for [name] in server.rows(MACROS) if not name.startswith("prestoHLL_")}


def test_the_table_has_every_native_function(patched, server):
    native = {name for [name] in patched.rows(f"SELECT name FROM system.functions WHERE {NATIVE}")}
    assert len(native) > 30 and native - public(server) == set()
    capitals = {name.upper() for name in native if not name.startswith(("presto", "trino"))}
    kinds = ["HLL", "KHLL", "SetDigest", "TDigest", "QDigest"]
    states = {f"presto{kind}{union}State" for kind in kinds for union in ("", "Union")} | {"trinoTDigestState"}
    assert public(server) - native - public(patched) == capitals | states


def test_sql_alone_says_what_comes_next(stock):
    said, warnings = install(stock)
    assert "presto_sketches_helper is missing" in said and "helper-files" in said and "cloud.zip" in said
    assert (public(stock), warnings) == (SQL_ALONE, "")


def test_from_a_broken_helper_to_a_working_one_and_out_again(tmp_path, version):
    folder = tmp_path / "new folder"
    presto_sketch("helper-files", folder)
    program = folder / "user_scripts/presto-sketch-helper"
    program.chmod(0o644)
    with official(tmp_path / "server", version, folder) as server:
        server.raw("CREATE FUNCTION jaccard_index AS (a, b) -> a / b")
        assert "not executable" in install(server)[0] and public(server) == SQL_ALONE | {"jaccard_index"}
        presto_sketch("helper-files", folder)
        said, warnings = install(server)
        assert "every function" in said and "another function named jaccard_index" in warnings
        assert server.rows("SELECT jaccard_index(1, 2), approx_distinct(1)") == [[0.5, 1]]
        # While the helper runs.
        presto_sketch("helper-files", folder)
        for _ in range(2):
            install(server, "--remove")
            assert server.rows(MACROS) == [["jaccard_index"]]
        for _ in range(2):
            for statement in filter(str.strip, (folder / "functions.sql").read_text().split(";\n")):
                server.raw(statement)
        assert server.value("SELECT prestoKHLLCardinality(prestoKHLL(1, 2))") == 1


def test_the_cloud_definition_is_the_servers():
    xml = ElementTree.parse(HELPER / "presto_sketches_function.xml").find("function")
    cloud = json.loads((HELPER / "udf.json").read_text())
    arguments = [{part.tag: part.text for part in argument} for argument in xml.findall("argument")]
    assert (cloud["functionName"], cloud["arguments"]) == (xml.findtext("name"), arguments)
    assert (cloud["runtime"], cloud["format"], cloud["sendChunkHeader"]) == ("native", xml.findtext("format"), True)


def test_no_native_function_is_hidden(tmp_path):
    """Even when a server is patched in place, with our SQL functions still in it."""
    with official(tmp_path, "25.8", HELPER) as server:
        install(server)
    with Server(tmp_path) as server:
        files = install(server, status=1)[1].split("run this command again:")[1].split()
    for name in files:
        (tmp_path / "clickhouse-data/user_defined" / name).unlink()
    with Server(tmp_path) as server:
        assert "Left the native functions" in install(server)[0]
        assert "prestoHLLState" not in public(server)
        assert server.value("SELECT toTypeName(prestoHLLState(1))") == "AggregateFunction(prestoHLL, UInt8)"
        install(server, "--remove")
        assert server.rows(MACROS) == [] and server.value("SELECT prestoHLLCardinality(approx_set(1))") == 1


def test_a_user_who_may_not_create_functions(tmp_path):
    user = "<reader><password/><grants><query>GRANT SELECT ON *.*</query></grants></reader>"
    with official(tmp_path, "25.8", config=f"<users>{user}</users>") as server:
        assert "CREATE FUNCTION" in install(server, "--user", "reader", status=1)[1]


def test_a_cluster_with_no_keeper(tmp_path):
    with contextlib.ExitStack() as stack:
        first, _ = map(stack.enter_context, two_shards(tmp_path, [None, None]))
        assert "run the command for each server" in install(first, "--cluster", "shards", status=1)[1]
        assert "o'dd" in install(first, "--cluster", "o'dd", status=1)[1] and first.rows(MACROS) == []


def test_only_the_kinds_that_are_wanted(tmp_path, version):
    with official(tmp_path, version, HELPER) as server:
        server.raw("CREATE FUNCTION prestoHLL_allBiases AS () -> []")
        install(server)
        everything = public(server)
        assert server.value(f"SELECT count() FROM ({MACROS}) WHERE name = 'prestoHLL_allBiases'") == 0
        assert "of HyperLogLogs, t-digests on this server" in install(server, "--kinds", "TDigest")[0]
        assert {"trinoTDigestBy", "APPROX_DISTINCT"} <= public(server) < everything
        assert not [name for name in public(server) if "KHLL" in name or "QDigest" in name or "set_digest" in name]
        assert server.value("SELECT prestoTDigestQuantile(trinoTDigestBy(7, 0), 0.5)") == 7
        assert "possible values: hll, khll" in install(server, "--kinds", "theta", status=2)[1]
        install(server)
        assert public(server) == everything
