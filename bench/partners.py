#!/usr/bin/python3
"""The CPU time that knowing its partners adds to an MPI call in a default run. Fails if a target is missed."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import BENCH, spread
from trace_mpi import MPIRUN
from trace_rounds import MPISAMPLE, parse_options

# For each kind: what it measures, how many of the program's calls make one, and the most nanoseconds allowed.
TARGETS = {"poll": ("a poll", 1, 15), "collective": ("a blocking call", 1, 15), "message": ("a request", 1.5, 30)}


def call_ns(program: Path, options: list[str], kind: str, calls: int) -> float:
    command = [*MPIRUN, str(MPISAMPLE), *options, str(program), kind, str(calls)]
    return float(subprocess.run(command, cwd=program.parent, check=True, capture_output=True, text=True).stdout)


def main() -> int:
    options = parse_options(__doc__, calls=3_000_000)
    status = 0
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "mpi_calls"
        subprocess.run(["mpicc.openmpi", "-O2", BENCH / "programs/mpi_calls.c", "-o", program], check=True)
        for kind, (name, scale, most_ns) in TARGETS.items():
            added = [scale * (call_ns(program, [], kind, options.calls)
                              - call_ns(program, ["--no-partners"], kind, options.calls))
                     for _ in range(options.rounds)]
            print(f"{name}: {spread(added)} ns, of {most_ns} allowed", flush=True)
            status |= statistics.median(added) > most_ns
    return status


if __name__ == "__main__":
    sys.exit(main())
