"""Three functions of unequal cost, in rounds of uneven length. Prints their percentages of the CPU time."""

import random
import time
from collections.abc import Iterator


def squares(count: int) -> Iterator[int]:
    for i in range(count):
        yield i * i % 7


def generating(count: int) -> int:
    return sum(squares(count))


def looping(count: int) -> int:
    total = 0
    for i in range(2 * count):
        total += i % 3
    return total


def sorting(count: int) -> int:
    return sorted(range(count // 2), key=lambda i: i * 7919 % 1009)[0]


seconds = {generating: 0.0, looping: 0.0, sorting: 0.0}
while sum(seconds.values()) < 3:
    for function in seconds:
        start = time.thread_time()
        function(random.randrange(20000, 60000))
        seconds[function] += time.thread_time() - start
print(*(100 * each / sum(seconds.values()) for each in seconds.values()))
