#!/usr/bin/python3
"""Times every command that reads a run: on a small run of LAMMPS, on 1,000 ranks whose stacks nearly all differ, and on
one deeply recursive rank. Exits with 1 if a command on the small run takes longer than `perf report` does."""

import argparse
import sys

from common import BENCH, BUILD, MPIRUN, PERF, at_most, interleave, lammps, measure, output_of, scratch_folder

PEER = "perf report"
COMMANDS = {
    "collapse": "mpisample-collapse {run}",
    "collapse --blame": "mpisample-collapse --blame {run}",
    **{report.split()[0]: f"mpisample-report {report} {{run}}" for report in (
        "summary", "hang", "predict --ideal-network", "callgraph", "loops", "calls", "messages",
        "diff {run}", "scaling {run}", "html -o page.html", "export --format pprof -o run.pprof")},
}


def record() -> None:
    output_of([*MPIRUN, "mpisample", "-o", "small", *lammps(6000)])
    output_of([*MPIRUN, *PERF, *lammps(6000)])
    output_of(["mpicc.openmpi", "-O2", "-g", str(BENCH / "programs/random_walk.c"), "-o", "walk"])
    output_of([*MPIRUN, "mpisample", "-o", "walks", "./walk", "20", "30"])
    output_of([str(BUILD / "bench/multiply_run"), "walks", "1000", "20", "large"])
    output_of([*MPIRUN[:-1], "1", "mpisample", "-o", "deep", "./walk", "8", "5000"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="of which the fastest counts")
    rounds = parser.parse_args().rounds
    scripts = {f"{name} {run}": f"exec {command.format(run=run)} > /dev/null"
               for name, command in COMMANDS.items() for run in ("small", "large")}
    # Debian's LAMMPS has no source lines.
    scripts |= {f"source {run}": f"exec mpisample-report source main {run} > /dev/null" for run in ("walks", "large")}
    scripts["collapse deep"] = "exec mpisample-collapse deep > /dev/null"
    scripts[PEER] = "seq 0 1 | xargs -P2 -I{} perf report --stdio --no-inline -i perf.{} > /dev/null"
    with scratch_folder():
        record()
        best = {name: min(timings) for name, timings in interleave(scripts, measure, rounds).items()}
    for name, (seconds, megabytes) in best.items():
        print(f"  {name:<26} {seconds:7.2f} s {megabytes:6.0f} MB")
    slowest = max(best[f"{name} small"].seconds for name in COMMANDS)
    return 0 if at_most("the slowest on the small run, over perf report", slowest / best[PEER].seconds, 1) else 1


if __name__ == "__main__":
    sys.exit(main())
