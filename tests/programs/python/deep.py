"""Usage: deep.py DEPTH [long]. Computes under that many frames, and then as long under none.

With `long`, each frame is of another function, whose call comes after thousands of lines that do not run.
"""

import sys
import time
import types


def compute():
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        for _ in range(20000):
            pass


def at_the_bottom():
    compute()


def descend(levels):
    return descend(levels - 1) if levels else at_the_bottom()


def chain_of_long_functions(length):
    names = {}
    exec("def long(inner=None):\n    if inner is None:\n" + "        x = 1\n" * 5000 + "    inner()\n", names)
    function = at_the_bottom
    for level in range(length):
        code = names["long"].__code__.replace(co_firstlineno=level + 1)
        function = types.FunctionType(code, names, "long", (function,))
    return function


def at_the_top():
    compute()


sys.setrecursionlimit(10**6)
if sys.argv[2:] == ["long"]:
    chain_of_long_functions(int(sys.argv[1]))()
else:
    descend(int(sys.argv[1]))
at_the_top()
