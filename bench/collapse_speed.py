#!/usr/bin/python3
"""Times mpisample-collapse beside `perf script` and folding: on LAMMPS, then on large runs generated from it.
Exits with 1 if a bound is missed."""

import argparse
import shlex
import sys
from pathlib import Path

from common import (BUILD, MPIRUN, PERF, at_least, at_most, interleave, lammps, measure, output_of, samples_in,
                    scratch_folder, show)

# As little work as folding can be, so that the peer is not held back by a slow script.
FOLD = r"""/^\t/ { $1 = ""; stack = $0 ";" stack } /^$/ { n[stack]++; stack = "" } END { for (s in n) print s, n[s] }"""
PEER, SUMMARY = "perf script, 2 ranks", "summary, 10000 ranks"
FEW_DESCRIPTORS = "ulimit -n 32"


def collapse(ranks: int) -> str:
    return f"collapse, {ranks} ranks"


def prepare(steps: int) -> dict[str, str]:
    """Records and generates the runs, and gives the scripts to time."""
    output_of([*MPIRUN, "mpisample", "-o", "2", *lammps(steps)])
    output_of([*MPIRUN, *PERF, *lammps(steps)])
    one_rank = f"perf script --no-inline -F ip,sym -i perf.$0 | awk {shlex.quote(FOLD)} > perf.$0.folded"
    scripts = {PEER: f"seq 0 1 | xargs -P2 -n1 bash -o pipefail -c {shlex.quote(one_rank)}"}
    for ranks in (2, 1000, 10000):
        if ranks != 2:
            output_of([str(BUILD / "bench/multiply_run"), "2", str(ranks), "60", str(ranks)])
        scripts[collapse(ranks)] = f"{FEW_DESCRIPTORS}; exec mpisample-collapse {ranks} > {ranks}.folded"
    for report, ranks in (("summary", 1000), ("summary", 10000), ("hang", 10000), ("html", 10000)):
        scripts[f"{report}, {ranks} ranks"] = f"{FEW_DESCRIPTORS}; exec mpisample-report {report} -o report {ranks}"
    return scripts


def compare(scripts: dict[str, str], rounds: int) -> bool:
    # The first round only fills the caches.
    timings = {name: each[1:] for name, each in interleave(scripts, measure, rounds + 1).items()}
    seconds = show("Time (s)", {name: [one.seconds for one in each] for name, each in timings.items()}, 3)
    megabytes = show("Memory (MB)", {name: [one.megabytes for one in each] for name, each in timings.items()}, 0)
    perf_cost = seconds[PEER] / sum(samples_in(Path(f"perf.{rank}.folded").read_bytes()) for rank in (0, 1))

    def faster_than_perf(ranks: int, times: float) -> bool:
        samples = samples_in(Path(f"{ranks}.folded").read_bytes())
        return at_least(f"{ranks} ranks, {samples:,} samples, times faster than perf for each",
                        perf_cost * samples / seconds[collapse(ranks)], times)

    print()
    verdicts = [faster_than_perf(2, 3), faster_than_perf(1000, 200), faster_than_perf(10000, 200),
                at_most("ten times the ranks take so many times as long",
                        seconds[collapse(10000)] / seconds[collapse(1000)], 12),
                at_most("the same for the summary", seconds[SUMMARY] / seconds["summary, 1000 ranks"], 12),
                at_most("the summary takes so many times as long", seconds[SUMMARY] / seconds[collapse(10000)], 8)]
    for name in (collapse(10000), SUMMARY):
        verdicts += [at_most(f"{name}, s", seconds[name], 30), at_most(f"{name}, MB", megabytes[name], 1000)]
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=12000, help="of LAMMPS's melt example")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with scratch_folder():
        return 0 if compare(prepare(options.steps), options.rounds) else 1


if __name__ == "__main__":
    sys.exit(main())
