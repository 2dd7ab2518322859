"""inspect and merge, which need no server."""

import base64
import hashlib
import json

import pytest

from cli import EXPECTED, EXPORTS, golden_rows, presto_sketch
from golden_cases import cases, inputs, sketch

TOTAL = EXPECTED["queries"][0]["result"][0]


@pytest.mark.parametrize("kind", ["hll", "khll"])
def test_merge_and_inspect_give_prestos_answers(tmp_path, kind):
    sketches = [row[kind] for row in golden_rows() if row[kind]]
    for index, data in enumerate(sketches):
        (tmp_path / str(index)).write_bytes(data)
    lines = "\n".join(f'"{data.hex(" ")}"' for data in sketches).encode()
    for arguments in [list(tmp_path.iterdir()), [], [EXPORTS / "trino-zlib.orc", "--column", kind]]:
        union, _ = presto_sketch("merge", *arguments, "--encoding", "bytes", stdin=lines)
        assert hashlib.sha256(union).hexdigest() == TOTAL[f"{kind}_sha256"]

    report = json.loads(presto_sketch("inspect", "--json", stdin=union)[0])
    assert report["lower"] < report["estimate"] == TOTAL[f"{kind}_cardinality"] < report["upper"]
    assert (report["form"], report["precision"]) == (("dense", 12) if kind == "hll" else ("sampled", 8))
    assert sum(report["histogram"].values()) == 4096
    assert kind == "hll" or report["histogram"]["1"] / 4096 == TOTAL["reid(1)"]
    text, _ = presto_sketch("inspect", stdin=base64.b64encode(union))
    assert f"estimate {report['estimate']}" in text and "█" * 50 in text


@pytest.mark.parametrize("name", [name for name in cases("hll_merge") if "/mismatch/" not in name][::10])
def test_merge_of_arguments(name):
    case = cases("hll_merge")[name]
    lines = b"\n".join(base64.b64encode(data or b"") for data in inputs(case))
    output, _ = presto_sketch("merge", stdin=lines, status=0 if sketch(case) else 1)
    assert base64.b64decode(output) == sketch(case)


def test_refusals():
    coarse, fine, khll = "020B010080000000", "020C010040000000", golden_rows()[0]["khll"].hex()
    assert "--fold 11" in presto_sketch("merge", fine, coarse, status=1)[1]
    assert presto_sketch("merge", fine, coarse, "--fold", 11, "--encoding", "hex")[0] == "020B02004000000080000000\n"
    assert "cannot be merged" in presto_sketch("merge", fine, khll, status=1)[1]
    assert "truncated" in presto_sketch("inspect", fine[:-2], status=1)[1]
    assert "cannot be read" in presto_sketch("inspect", "missing.bin", status=1)[1]
    assert "add --column" in presto_sketch("inspect", EXPORTS / "trino-zlib.orc", status=1)[1]
