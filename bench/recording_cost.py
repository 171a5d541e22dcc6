#!/usr/bin/python3
"""Measures what recording costs beside a per-rank `perf record` wrapper. Exits with 1 if a bound is missed."""

import argparse
import re
import statistics
import struct
import subprocess
import sys
import time
from pathlib import Path

from common import (BENCH, MPIRUN, PERF, PINNED, RATE, Command, at_least, at_most, interleave, lammps, output_of,
                    perf_wrapper, samples_in, scratch_folder, show)

WRAPPERS: dict[str, Command] = {"none": [], "mpisample": ["mpisample"], "perf": PERF}


def seconds_of(command: Command) -> float:
    start = time.monotonic()
    output_of(command)
    return time.monotonic() - start


class StolenTime:
    """The microseconds that a wrapper takes from a spinning thread, for each millisecond that it spins."""

    def __init__(self) -> None:
        output_of(["gcc", "-O2", str(BENCH / "programs/stolen_time.c"), "-o", "stolen_time"])
        self.alone = self.stolen_us([], 0.5, 2)

    @staticmethod
    def stolen_us(wrapper: Command, warm_up: float, seconds: float) -> float:
        return float(output_of([*PINNED, *wrapper, "./stolen_time", str(warm_up), str(seconds)]))

    def cost_us(self, wrapper: Command, warm_up: float = 1.5, seconds: float = 2) -> float:
        # What the machine takes by itself drifts by more than the floor, so each run is set against its two neighbours.
        stolen, before = self.stolen_us(wrapper, warm_up, seconds), self.alone
        self.alone = self.stolen_us([], 0.5, min(seconds, 5))
        return (stolen - statistics.mean([before, self.alone])) / RATE


def cost_of_a_sample(rounds: int) -> bool:
    fixed = ["mpisample", "-F", str(RATE)]
    contestants = {"mpisample": fixed, "perf": PERF, "floor": perf_wrapper("")}
    meter = StolenTime()
    cost = show("Cost of a sample at 999 Hz, recorder included (us)",
                interleave(contestants, meter.cost_us, 3 * rounds))
    show("The same with the ring", interleave({"--engine ring": [*fixed, "--engine", "ring"]}, meter.cost_us, rounds))
    return at_most("over perf", cost["mpisample"] / cost["perf"], 1.25)


def cost_of_ten_seconds(rounds: int) -> bool:
    meter = StolenTime()
    cost = show("Taken from each millisecond of a default run of 10 s (us)",
                interleave({"mpisample": ["mpisample"], "perf": PERF}, lambda each: meter.cost_us(each, 0, 10), rounds))
    return at_most("over perf", cost["mpisample"] / cost["perf"], 0.5)


def cost_after_a_minute(rounds: int) -> bool:
    meter = StolenTime()
    # perf's cost does not change as it runs.
    contestants = {"mpisample": (["mpisample"], 58.0), "perf": (PERF, 1.5)}
    cost = show("Taken from each millisecond, a minute into a default run (us)",
                interleave(contestants, lambda each: meter.cost_us(*each, 5), (rounds + 1) // 2))
    return at_most("over perf", cost["mpisample"] / cost["perf"], 0.125)


def error_of_a_split(seconds: int) -> float:
    """The largest of three, in points."""
    output_of(["gcc", "-O2", str(BENCH / "programs/split.c"), "-o", "split"])
    truth = [float(word) for word in output_of(["mpisample", "./split", str(seconds)]).split()]
    folded = output_of(["mpisample-collapse"]).encode()
    found = [100 * samples_in(b"\n".join(line for line in folded.splitlines() if f";{name}".encode() in line)) /
             samples_in(folded) for name in ("sixty", "thirty", "ten")]
    return max(abs(a - b) for a, b in zip(truth, found))


def known_split(rounds: int) -> bool:
    errors = {"10 s": [error_of_a_split(10) for _ in range(rounds)], "a minute": [error_of_a_split(60)]}
    show("The largest error in a 60/30/10 split (points)", errors, 2)
    return all([at_most("the worst over 10 s", max(errors["10 s"]), 1.5),
                at_most("over a minute", max(errors["a minute"]), 1)])


def bytes_of_calls(data: bytes) -> int:
    """Those of a sample file's extension chunks: see docs/format.md."""
    place, total = 12, 0
    while place + 20 <= len(data):
        kind, size = struct.unpack_from("<2xH4xI", data, place)
        total += 20 + size if kind == 5 else 0
        place += 20 + size
    return total


def size_of_an_hour(_rounds: int) -> bool:
    """From the second minute, when the rate has settled. Samples add as much in each later minute, and calls in each
    later doubling of the run."""
    doublings_to_an_hour = 6
    with subprocess.Popen([*MPIRUN, "mpisample", "-o", "long", *lammps(10**9)], stderr=subprocess.DEVNULL) as job:
        contents = []
        for _ in range(2):
            time.sleep(60)
            contents.append(next(Path("long").rglob("rank-0.mps")).read_bytes())
        job.terminate()
    first, second = contents
    calls = bytes_of_calls(second) - bytes_of_calls(first)
    hour = (len(second) + 58 * (len(second) - len(first) - calls) + doublings_to_an_hour * calls) / 1e6
    show("The file of a LAMMPS rank (MB)", {"a minute": [len(first) / 1e6], "an hour, by the second minute": [hour]}, 2)
    return at_most("an hour", hour, 4)


def loss_of_lammps(rounds: int) -> bool:
    """By its own timer, in runs of 2,000 steps. Of those in one job the fastest counts, since noise only adds."""
    def fastest_s(contestant: tuple[Command, int]) -> float:
        wrapper, pause_s = contestant
        command = lammps(2000)[:-2]
        with Path("in.melt").open("a") as script:
            script.write(f"shell sleep {pause_s}\n" + "run 2000\n" * 6)
        return min(map(float, re.findall(r"Loop time of (\S+)", output_of([*MPIRUN, *wrapper, *command]))[1:]))

    contestants: dict[str, tuple[Command, int]] = {"none": ([], 0), "mpisample": (["mpisample"], 58)}
    seconds = show("LAMMPS melt after a minute (s)", interleave(contestants, fastest_s, (rounds + 1) // 2), 4)
    return at_most("lost, in percent", 100 * (seconds["mpisample"] / seconds["none"] - 1), 0.5)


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
    parts = {"sample": cost_of_a_sample, "ten": cost_of_ten_seconds, "minute": cost_after_a_minute,
             "split": known_split, "hour": size_of_an_hour, "lammps": loss_of_lammps, "start": cost_of_a_run,
             "runs": whole_runs, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="a sample's cost gets three times as many")
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    with scratch_folder():
        return 0 if all([parts[name](options.rounds) for name in options.only or parts]) else 1


if __name__ == "__main__":
    sys.exit(main())
