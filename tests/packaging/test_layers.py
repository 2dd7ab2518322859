"""The importer's stages run one way."""

import graphlib
import re

from harness import ROOT

SOURCE = ROOT / "rust/cli/src"


def test_no_folders_depend_on_each_other():
    uses = {}
    for path in SOURCE.rglob("*.rs"):
        stage = path.relative_to(SOURCE).parts[0].removesuffix(".rs")
        if path.stem not in ("lib", "testing", "tests"):
            code = path.read_text().split("#[cfg(test)]\nmod tests {")[0]
            names = re.findall(r"\w+", " ".join(re.findall(r"crate::(\w+|\{[^}]*\})", code)))
            uses.setdefault(stage, set()).update({*names} - {stage})
    order = list(graphlib.TopologicalSorter(uses).static_order())
    assert (
        order.index("read") < order.index("plan") < order.index("convert") < order.index("load") < order.index("sync")
    )
