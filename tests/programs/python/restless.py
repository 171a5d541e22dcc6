"""Usage: restless.py HELPER_LIBRARY. Makes and frees all that a sample reads, and prints what it has computed."""

import ctypes
import os
import sys
import threading
import time

helper = ctypes.CDLL(sys.argv[1])


def deep(levels):
    return deep(levels - 1) + 1 if levels else sum(range(20000))


def failing():
    try:
        yield 1
    finally:
        deep(3)


def throwing():
    yield from failing()


def churn():
    """Each function is freed before the next is made, which then gets its addresses."""
    for number in range(100):
        kind = ("even", "odds")[number % 2]
        names = {}
        exec(f"def {kind}_{number}(work):\n    for _ in range(20): work()", names)
        names.pop(f"{kind}_{number}")((for_even, for_odds)[number % 2])


def for_even():
    sum(range(3000))


def for_odds():
    sum(range(3000))


def forever():
    while True:
        helper.spin_in_c(1)
        time.sleep(0)


sys.setrecursionlimit(20000)
total = deep(9000 if sys.version_info >= (3, 11) else 3000)
churn()
for _ in range(30):
    threads = [threading.Thread(target=deep, args=(200,)) for _ in range(3)]
    for thread in threads:
        thread.start()
    generator = throwing()
    next(generator)
    try:
        generator.throw(KeyError())
    except KeyError:
        total += deep(50)
    for thread in threads:
        thread.join()
child = os.fork()
if child == 0:
    os._exit(sum(deep(30) for _ in range(30)) % 101)
print(total, os.waitpid(child, 0)[1], os.open("/dev/null", os.O_RDONLY))
threading.Thread(target=forever, daemon=True).start()
time.sleep(0.02)
