"""Three functions of unequal cost, in rounds of uneven length."""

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


while time.process_time() < 4:
    for function in (generating, looping, sorting):
        function(random.randrange(20000, 60000))
