#!/usr/bin/python3
"""The CPU time that --trace-mpi adds to an MPI call, beside uftrace in the same run. Fails if a target is missed."""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import BENCH
from trace_rounds import Contest, parse_options

MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none", "-n", "1"]
MOST_BYTES_FOR_POLLING = 1_000_000


def main() -> int:
    options = parse_options(__doc__, calls=3_000_000)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "mpi_calls"
        subprocess.run(["mpicc.openmpi", "-O2", BENCH / "programs/mpi_calls.c", "-o", program], check=True)
        contest = Contest(program, MPIRUN, ours=["--trace-mpi"], uftrace=["--force"])
        is_cheap = contest.meets_target(["query", "poll", "message", "collective"], options.calls, options.rounds)
        ours, theirs = (contest.measure(tool, "second").size for tool in ("mpisample", "uftrace"))
    print(f"a second of polling: mpisample {ours / 1e6:.3f} MB, uftrace {theirs / 1e6:.0f} MB")
    return 0 if is_cheap and ours < MOST_BYTES_FOR_POLLING else 1


if __name__ == "__main__":
    sys.exit(main())
