#!/usr/bin/python3
"""How much longer programs with deep stacks take under mpisample than alone. Fails if that is more than 10%."""

import argparse
import sys

from common import BENCH, PINNED, RATE, TEST_PROGRAMS, Command, at_most, interleave, output_of, scratch_folder, show

WRAPPERS: dict[str, Command] = {
    "alone": [],
    "default": ["mpisample"],
    f"-F {RATE}": ["mpisample", "-F", str(RATE)],
    "CPU timers": ["./without_perf", "mpisample"],
}

# Each does a fixed amount of work, and prints its elapsed seconds last.
PYTHON = ["/usr/bin/python3", str(BENCH / "programs/python_recursion.py")]
PROGRAMS: dict[str, Command] = {
    "1,000 C frames that all differ": ["./depths", "1000", "1500", "300", "new"],
    "8,000 C frames that all differ": ["./depths", "8000", "1500", "300", "new"],
    "100,000 C frames": ["./depths", "100000", "15000", "30", "same"],
    "8,000 C frames, with naps": ["./depths", "8000", "1500", "150", "new", "naps"],
    "3,000 Python frames": [*PYTHON, "3000"],
    "200,000 Python frames": [*PYTHON, "200000"],
}


def slowdown(title: str, program: Command, wrappers: dict[str, Command], rounds: int) -> bool:
    times = interleave(wrappers, lambda wrapper: float(output_of([*PINNED, *wrapper, *program]).split()[-1]), rounds)
    ratios = {name: [time / alone for time, alone in zip(each, times["alone"])]
              for name, each in times.items() if name != "alone"}
    return at_most("the slowest", max(show(f"{title}: time over that alone", ratios, 3).values()), 1.1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--also", metavar="OPTIONS", help="further options of mpisample to measure, as one word")
    options = parser.parse_args()
    wrappers = WRAPPERS | ({options.also: ["mpisample", *options.also.split()]} if options.also else {})
    with scratch_folder():
        for name in ("depths", "without_perf"):
            output_of(["gcc", "-O2", str(TEST_PROGRAMS / f"record/{name}.c"), "-o", name])
        return 0 if all([slowdown(title, each, wrappers, options.rounds) for title, each in PROGRAMS.items()]) else 1


if __name__ == "__main__":
    sys.exit(main())
