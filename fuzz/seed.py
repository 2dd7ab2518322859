"""Writes pairs of small sketches that the engines recorded into a corpus folder: seed.py FOLDER."""

import random
import sys
from pathlib import Path

from golden_cases import cases, inputs, sketch

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
rng = random.Random(1)
for kind in ("hll", "khll"):
    built = [sketch(case) for case in cases(f"{kind}_build").values() if "sketch" in case["answers"]]
    odd = [data for name, case in cases("malformed").items() if f"/{kind}/" in name for data in inputs(case)]
    small = [data for data in built + odd if len(data) < 2100]
    for index, first in enumerate(small):
        (folder / f"{kind}-{index}").write_bytes(len(first).to_bytes(2, "little") + first + rng.choice(small))
