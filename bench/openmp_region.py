#!/usr/bin/python3
"""What an empty parallel region costs under mpisample, with its samples. Fails if it is 10% more than alone."""

import argparse
import sys

from common import BENCH, at_most, interleave, output_of, scratch_folder, show


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", default="1", help="of each run")
    options = parser.parse_args()
    holds = True
    with scratch_folder():
        for runtime, compiler in {"libgomp": "gcc", "libomp": "clang"}.items():
            output_of([compiler, "-O2", "-fopenmp", str(BENCH / "programs/empty_region.c"), "-o", runtime])
            program = [f"./{runtime}", options.seconds]
            times = interleave({"alone": program, "mpisample": ["mpisample", *program]},
                               lambda command: float(output_of(command)), options.rounds)
            medians = show(f"An empty region of two threads with {runtime}, ns", times)
            holds &= at_most("mpisample / alone", medians["mpisample"] / medians["alone"], 1.1)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
