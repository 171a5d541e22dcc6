#!/usr/bin/python3
"""What --trace adds to a function call, beside uftrace in the same run. Fails if it is more than half as much."""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import BENCH
from trace_rounds import Contest, parse_options


def main() -> int:
    options = parse_options(__doc__, calls=5_000_000)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "function_calls"
        subprocess.run(["gcc", "-O2", BENCH / "programs/function_calls.c", "-o", program], check=True)
        contest = Contest(program, [], ours=["--trace", "traced_*"], uftrace=["--no-libcall", "-P", "^traced_"])
        return 0 if contest.meets_target(["same", "varied", "nested"], options.calls, options.rounds) else 1


if __name__ == "__main__":
    sys.exit(main())
