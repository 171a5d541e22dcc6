#!/usr/bin/python3
"""Measures what recording costs beside a per-rank `perf record` wrapper. Exits with 1 if a bound is missed."""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path

from common import (BENCH, MPIRUN, PERF, RATE, Command, at_least, at_most, interleave, lammps, output_of, perf_wrapper,
                    samples_in, scratch_folder, show)

WRAPPERS: dict[str, Command] = {"none": [], "mpisample": ["mpisample"], "perf": PERF}


def seconds_of(command: Command) -> float:
    start = time.monotonic()
    output_of(command)
    return time.monotonic() - start


def cost_of_a_sample(rounds: int) -> bool:
    output_of(["gcc", "-O2", str(BENCH / "programs/stolen_time.c"), "-o", "stolen_time"])
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]

    def stolen_us(wrapper: Command) -> float:
        # mpisample's samples get cheaper for a thread's first eight seconds.
        warm_up = "8.5" if wrapper == WRAPPERS["mpisample"] else "0.5"
        return float(output_of([*pinned, *wrapper, "./stolen_time", warm_up, "2"]))

    # What the machine takes by itself drifts by more than the floor, so each run is set against its two neighbours.
    alone = [stolen_us([])]

    def cost_us(wrapper: Command) -> float:
        stolen = stolen_us(wrapper)
        alone.append(stolen_us([]))
        return (stolen - statistics.mean(alone[-2:])) / RATE

    title = "Cost of a sample, recorder included (us)"
    cost = show(title, interleave({"mpisample": ["mpisample"], "perf": PERF, "floor": perf_wrapper("")}, cost_us,
                                  3 * rounds))
    verdicts = [at_most("over perf", cost["mpisample"] / cost["perf"], 1),
                at_most("over the floor", cost["mpisample"] / cost["floor"], 2.5)]
    engines = {f"--engine {engine}": ["mpisample", "--engine", engine] for engine in ("agent", "ring")}
    show("The same with a chosen engine", interleave(engines, cost_us, rounds))
    return all(verdicts)


def cost_of_a_run(rounds: int) -> bool:
    def milliseconds(wrapper: Command) -> float:
        time.sleep(1.2)  # The kernel sets up for its first perf event anew after a second without one.
        return 1000 * seconds_of([*wrapper, "true"])

    taken = show("A run of `true` (ms)", interleave(WRAPPERS, milliseconds, rounds))
    added = {name: each - taken["none"] for name, each in taken.items()}
    return at_least("perf adds so many times as much", added["perf"] / added["mpisample"], 5)


def whole_runs(rounds: int) -> bool:
    show("LAMMPS melt, 3,000 steps on two ranks (s)",
         interleave(WRAPPERS, lambda wrapper: seconds_of([*MPIRUN, *wrapper, *lammps(3000)]), rounds), 2)
    newest = max(Path("mpisample.data").iterdir(), key=lambda run: run.stat().st_mtime)
    samples = samples_in(output_of(["mpisample-collapse", str(newest)]).encode())
    perf_samples = len(output_of(["perf", "script", "-G", "-F", "tid", "-i", "perf.0"]).splitlines())
    size = show("Bytes per sample in the last of these runs", {
        "mpisample": [sum(file.stat().st_size for file in newest.rglob("*.mps")) / samples],
        "perf": [Path("perf.0").stat().st_size / perf_samples]})
    print(f"  kept binaries, once for the run: {sum(f.stat().st_size for f in newest.glob('binaries/*')) / 1e6:.1f} MB")
    small_enough = at_least("perf writes so many times as much", size["perf"] / size["mpisample"], 8)

    output_of(["mpicc.openmpi", "-O2", str(BENCH / "programs/latency.c"), "-o", "latency"])
    show("Latency of an 8-byte message (us)",
         interleave(WRAPPERS, lambda wrapper: float(output_of([*MPIRUN, *wrapper, "./latency"])), rounds), 2)
    return small_enough


def memory(_rounds: int) -> bool:
    def megabytes(steps: int) -> list[float]:
        script = '"$@"; grep VmHWM /proc/$PPID/status'
        lines = output_of([*MPIRUN, "mpisample", "sh", "-c", script, "sh", *lammps(steps)]).splitlines()
        return [int(line.split()[1]) / 1024 for line in lines]

    short, long = megabytes(3000), megabytes(30000)
    show("Peak resident memory of each wrapper of LAMMPS (MB)", {"3,000 steps": short, "30,000 steps": long})
    return all([at_most("the largest", max(short + long), 25),
                at_most("the longer run over the shorter", sum(long) / sum(short), 1.25)])


def main() -> int:
    parts = {"sample": cost_of_a_sample, "start": cost_of_a_run, "runs": whole_runs, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="a sample's cost gets three times as many")
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    with scratch_folder():
        return 0 if all([parts[name](options.rounds) for name in options.only or parts]) else 1


if __name__ == "__main__":
    sys.exit(main())
