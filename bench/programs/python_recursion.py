"""Usage: python_recursion.py DEPTH. Does a fixed amount of work under that many frames, and prints its seconds."""

import sys
import time


def descend(levels: int) -> int:
    return descend(levels - 1) if levels else sum(number for number in range(40_000_000))


sys.setrecursionlimit(10**6)
start = time.monotonic()
descend(int(sys.argv[1]))
print(time.monotonic() - start)
