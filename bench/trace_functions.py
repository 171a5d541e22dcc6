#!/usr/bin/python3
"""What --trace adds to a function call, beside uftrace in the same run. Fails if it is more than half as much."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BENCH = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("MPISAMPLE_BUILD", BENCH.parent / "build")).resolve()
MOST_OF_UFTRACE = 0.5

TOOLS: dict[str, list[str]] = {
    "alone": [],
    "mpisample": [str(BUILD / "bin/mpisample"), "--trace", "traced_*", "-o", "data"],
    "uftrace": ["uftrace", "record", "--no-libcall", "-P", "^traced_", "-d", "data"],
}


def nanoseconds_a_call(folder: Path, tool: str, order: str, calls: int) -> float:
    shutil.rmtree(folder / "data", ignore_errors=True)
    return float(subprocess.check_output([*TOOLS[tool], "./function_calls", order, str(calls)], cwd=folder))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=5_000_000)
    parser.add_argument("--rounds", type=int, default=5, help="the tools take turns, and the best round counts")
    options = parser.parse_args()
    worst = 0.0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["gcc", "-O2", BENCH / "programs/function_calls.c", "-o", folder / "function_calls"], check=True)
        print("calls    mpisample ns  uftrace ns  ratio")
        for order in ("same", "varied", "nested"):
            rounds = [[nanoseconds_a_call(folder, tool, order, options.calls) for tool in TOOLS]
                      for _ in range(options.rounds)]
            alone, ours, theirs = (min(times) for times in zip(*rounds))
            ratio = (ours - alone) / (theirs - alone)
            print(f"{order:<9}{ours - alone:12.0f}{theirs - alone:12.0f}{ratio:7.2f}", flush=True)
            worst = max(worst, ratio)
    return 0 if worst <= MOST_OF_UFTRACE else 1


if __name__ == "__main__":
    sys.exit(main())
