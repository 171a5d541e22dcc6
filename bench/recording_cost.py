#!/usr/bin/python3
"""Measures what recording costs beside a per-rank `perf record` wrapper. Exits with 1 if a bound is missed."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"
MELT = Path("/usr/share/lammps/examples/melt/in.melt")
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
RATE = 999

Command = list[str]
Measurements = dict[str, list[float]]


def perf(options: str) -> Command:
    record = f'exec perf record -q -N -e task-clock:u -F {RATE} {options} -o "perf.${{OMPI_COMM_WORLD_RANK:-0}}" "$@"'
    return ["sh", "-c", record, "sh"]


WRAPPERS: dict[str, Command] = {"none": [], "mpisample": ["mpisample"], "perf": perf("-z --call-graph dwarf")}


def output_of(command: Command) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def interleave(wrappers: dict[str, Command], measure: Callable[[Command], float], rounds: int) -> Measurements:
    results = [{name: measure(wrapper) for name, wrapper in wrappers.items()} for _ in range(rounds)]
    return {name: [result[name] for result in results] for name in wrappers}


def show(title: str, values: Measurements) -> dict[str, float]:
    """Prints each median with its range, and gives the medians."""
    print(f"\n{title}")
    for name, each in values.items():
        print(f"  {name:<16} {statistics.median(each):10.3f}   ({min(each):.3f} to {max(each):.3f})", flush=True)
    return {name: statistics.median(each) for name, each in values.items()}


def beyond_none(values: Measurements, unit: float) -> Measurements:
    none = statistics.median(values["none"])
    return {name: [(value - none) / unit for value in each] for name, each in values.items() if name != "none"}


def holds(what: str, value: float, bound: float) -> bool:
    print(f"  {what}: {value:.3f}, {'within' if value <= bound else 'BEYOND'} the bound of {bound:g}", flush=True)
    return value <= bound


def cost_of_a_sample(rounds: int) -> bool:
    output_of(["gcc", "-O2", str(PROGRAMS / "stolen_time.c"), "-o", "stolen_time"])
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    wrappers = {**WRAPPERS, "mpisample ring": ["mpisample", "--engine", "ring"], "floor": perf("")}
    stolen = interleave(wrappers, lambda wrapper: float(output_of([*pinned, *wrapper, "./stolen_time", "2"])), rounds)
    cost = show("Cost of a sample, recorder included (us)", beyond_none(stolen, RATE))
    return all([holds("over perf", cost["mpisample"] / cost["perf"], 1),
                holds("over the floor", cost["mpisample"] / cost["floor"], 2.5)])


def cost_of_a_run(rounds: int) -> bool:
    def seconds(wrapper: Command) -> float:
        time.sleep(1.2)  # The kernel sets up for its first perf event anew after a second without one.
        start = time.monotonic()
        output_of([*wrapper, "true"])
        return time.monotonic() - start

    added = show("Time added to `true` (ms)", beyond_none(interleave(WRAPPERS, seconds, rounds), 1e-3))
    return holds("over perf", added["mpisample"] / added["perf"], 1 / 5)


def lammps(steps: int) -> Command:
    Path("in.melt").write_text(re.sub(r"(?m)^run\s+\d+", f"run {steps}", MELT.read_text()))
    return ["lmp", "-in", "in.melt", "-log", "none", "-screen", "none"]


def whole_runs(rounds: int) -> bool:
    def seconds(wrapper: Command) -> float:
        start = time.monotonic()
        output_of([*MPIRUN, *wrapper, *lammps(3000)])
        return time.monotonic() - start

    show("LAMMPS melt, 3,000 steps on two ranks (s)", interleave(WRAPPERS, seconds, rounds))
    newest = max(Path("mpisample.data").iterdir(), key=lambda run: run.stat().st_mtime)
    samples = sum(int(line.rsplit(" ", 1)[1]) for line in output_of(["mpisample-collapse", str(newest)]).splitlines())
    perf_samples = len(output_of(["perf", "script", "-G", "-F", "tid", "-i", "perf.0"]).splitlines())
    size = show("Bytes per sample in the last of these runs", {
        "mpisample": [sum(file.stat().st_size for file in newest.rglob("*.mps")) / samples],
        "perf": [Path("perf.0").stat().st_size / perf_samples]})
    print(f"  kept binaries, once for the run: {sum(f.stat().st_size for f in newest.glob('binaries/*')) / 1e6:.1f} MB")
    small_enough = holds("over perf", size["mpisample"] / size["perf"], 1 / 8)

    output_of(["mpicc.openmpi", "-O2", str(PROGRAMS / "latency.c"), "-o", "latency"])
    show("Latency of an 8-byte message (us)",
         interleave(WRAPPERS, lambda wrapper: float(output_of([*MPIRUN, *wrapper, "./latency"])), rounds))
    return small_enough


def memory(_rounds: int) -> bool:
    def megabytes(steps: int) -> list[float]:
        script = '"$@"; grep VmHWM /proc/$PPID/status'
        lines = output_of([*MPIRUN, "mpisample", "sh", "-c", script, "sh", *lammps(steps)]).splitlines()
        return [int(line.split()[1]) / 1024 for line in lines]

    peaks = {f"{steps} steps": megabytes(steps) for steps in (3000, 30000)}
    show("Peak resident memory of each wrapper of LAMMPS (MB)", peaks)
    return holds("the largest", max(max(each) for each in peaks.values()), 25)


def main() -> int:
    parts = {"sample": cost_of_a_sample, "start": cost_of_a_run, "runs": whole_runs, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=PROGRAMS.parents[1] / "build")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    os.environ["PATH"] = f"{options.build.resolve()}/bin:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        return 0 if all([parts[name](options.rounds) for name in options.only or parts]) else 1


if __name__ == "__main__":
    sys.exit(main())
