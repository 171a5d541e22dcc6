#!/usr/bin/python3
"""What --trace-mpi adds to an MPI call, beside uftrace in the same run. Fails if a target is missed."""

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
MOST_BYTES_FOR_POLLING = 1_000_000

TOOLS = {
    "alone": [],
    "mpisample": [str(BUILD / "bin/mpisample"), "--trace-mpi", "-o", "data"],
    "uftrace": ["uftrace", "record", "--force", "-d", "data"],
}


def measure(folder: Path, tool: str, *arguments: str) -> tuple[float, int]:
    """Nanoseconds for each call, and the bytes of the recording without the copies of binaries."""
    shutil.rmtree(folder / "data", ignore_errors=True)
    launcher = ["mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none", "-n", "1"]
    printed = subprocess.run([*launcher, *TOOLS[tool], "./mpi_calls", *arguments], cwd=folder, check=True,
                             stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
    files = [path for path in (folder / "data").rglob("*") if path.suffix in (".mps", ".dat")]
    return float(printed), sum(path.stat().st_size for path in files)


def compare(folder: Path, kind: str, calls: int, rounds: int) -> float:
    """Prints a row, and gives our cost as a share of uftrace's. The tools take turns, and the best round counts."""
    results = [{tool: measure(folder, tool, kind, str(calls)) for tool in TOOLS} for _ in range(rounds)]
    best = {tool: min(result[tool] for result in results) for tool in TOOLS}
    ours, theirs = (best[tool][0] - best["alone"][0] for tool in ("mpisample", "uftrace"))
    print(f"{kind:<11}{best['alone'][0]:9.0f}{ours:14.0f}{theirs:12.0f}{ours / theirs:7.2f}"
          f"{best['mpisample'][1] / calls:17.1f}{best['uftrace'][1] / calls:15.1f}", flush=True)
    return ours / theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_500_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["mpicc.openmpi", "-O2", BENCH / "programs/mpi_calls.c", "-o", folder / "mpi_calls"], check=True)
        print("call        alone ns  mpisample ns  uftrace ns  ratio  mpisample bytes  uftrace bytes")
        ratios = [compare(folder, kind, options.calls, options.rounds) for kind in ("poll", "message", "collective")]
        ours, theirs = (measure(folder, tool, "second")[1] for tool in ("mpisample", "uftrace"))
    print(f"a second of polling: mpisample {ours / 1e6:.3f} MB, uftrace {theirs / 1e6:.0f} MB")
    return 0 if max(ratios) <= MOST_OF_UFTRACE and ours < MOST_BYTES_FOR_POLLING else 1


if __name__ == "__main__":
    sys.exit(main())
