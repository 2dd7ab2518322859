"""Every test function runs. Of one marked `sampled(n)`, a quick run takes one case in n, and always the same ones.

SAMPLE=all takes every case.
"""

import collections
import os
import zlib

import pytest

from engines import IS_THOROUGH

TAKES_ALL = IS_THOROUGH or os.environ.get("SAMPLE") == "all"


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    cases = collections.defaultdict(list)
    for item in items:
        if item.get_closest_marker("sampled") and not TAKES_ALL:
            cases[item.function].append(item)
    left = set()
    for own in cases.values():
        [share] = own[0].get_closest_marker("sampled").args
        # Every nth case would keep meeting the same value of the innermost parameter.
        own.sort(key=lambda item: zlib.crc32(item.name.encode()))
        left.update(own[max(1, len(own) // share) :])
    config.hook.pytest_deselected(items=[item for item in items if item in left])
    items[:] = [item for item in items if item not in left]
