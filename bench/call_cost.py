#!/usr/bin/python3
"""The CPU time that a default run adds to an MPI call, beside a run with --no-partners. Fails above 40 ns."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import BENCH, spread
from trace_mpi import MPIRUN
from trace_rounds import MPISAMPLE, parse_options

KINDS = {"query": "MPI_Comm_rank", "poll": "MPI_Iprobe", "collective": "MPI_Allreduce",
         "message": "MPI_Irecv, MPI_Isend, MPI_Waitall"}
MOST_NS = 40


def call_ns(program: Path, options: list[str], kind: str, calls: int) -> float:
    command = [*MPIRUN, str(MPISAMPLE), *options, str(program), kind, str(calls)]
    return float(subprocess.run(command, cwd=program.parent, check=True, capture_output=True, text=True).stdout)


def main() -> int:
    options = parse_options(__doc__, calls=3_000_000)
    medians = []
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "mpi_calls"
        subprocess.run(["mpicc.openmpi", "-O2", BENCH / "programs/mpi_calls.c", "-o", program], check=True)
        for kind, name in KINDS.items():
            added = [call_ns(program, [], kind, options.calls)
                     - call_ns(program, ["--no-partners"], kind, options.calls) for _ in range(options.rounds)]
            print(f"{name}: {spread(added)} ns", flush=True)
            medians.append(statistics.median(added))
    print(f"on average: {statistics.mean(medians):.0f} ns, of {MOST_NS} allowed")
    return statistics.mean(medians) > MOST_NS


if __name__ == "__main__":
    sys.exit(main())
