#!/usr/bin/python3
"""What it takes to start and join a thread that does nothing. Fails if that is more than twice as long as alone."""

import argparse
import sys

from common import PINNED, TEST_PROGRAMS, at_most, interleave, output_of, scratch_folder, show


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    with scratch_folder():
        output_of(["gcc", "-O2", "-pthread", str(TEST_PROGRAMS / "record/starts_threads.c"), "-o", "starts_threads"])
        # So few that they all start while the rate is highest.
        program = ["./starts_threads", "10000"]
        times = interleave({"alone": program, "mpisample": ["mpisample", *program]},
                           lambda command: float(output_of([*PINNED, *command]).split()[0]), options.rounds)
    medians = show("Starting and joining a thread (us)", times)
    return 0 if at_most("mpisample / alone", medians["mpisample"] / medians["alone"], 2) else 1


if __name__ == "__main__":
    sys.exit(main())
