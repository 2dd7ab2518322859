"""Stored SetDigests and approx_distinct states must open in every later release. Never change what is in tests/stored.

A folder's `answers` are those of its rows once, and then twice, since a digest's counts add up.
"""

from frozen import add, create
from harness import ROOT

DIGESTS = "k, hex(MD5(prestoSetDigestMerge(built))), hex(MD5(prestoSetDigestUnionMerge(united)))"
COUNTS = "prestoApproxDistinctMerge(counted), prestoApproxDistinctMerge(0.01)(counted_finely)"


def test_opens_and_merges(server, db):
    folder = ROOT / "tests/stored" / ("digests-native-1" if server.is_patched else "digests-official-1")
    columns = f"{DIGESTS}, {COUNTS}" if server.is_patched else DIGESTS
    create(db, folder)
    answers = b""
    for form in ["rows", "part"]:
        add(server, db, folder, form)
        answers += db.raw(f"SELECT {columns} FROM t GROUP BY k ORDER BY k")
    assert answers == (folder / "answers").read_bytes()
