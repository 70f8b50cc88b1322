"""Loads and stores more than the cache holds, and prints how many loads hit. Argument: a seed."""

import random
import sys

from monofold import _core

hits = 0
for number in random.Random(sys.argv[1]).choices(range(40), k=200):
    binary = bytes([number]) * 50_000
    if (found := _core.load_from_cache(str(number))) is None:
        _core.store_in_cache(str(number), binary)
    else:
        assert found == binary
        hits += 1
print(hits)
