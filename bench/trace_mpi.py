#!/usr/bin/python3
"""The CPU time that --trace-mpi adds to an MPI call, beside uftrace in the same run. Fails if a target is missed."""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

BENCH = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("MPISAMPLE_BUILD", BENCH.parent / "build")).resolve()
MOST_OF_UFTRACE = 0.5
MOST_BYTES_FOR_POLLING = 1_000_000

TOOLS: dict[str, list[str]] = {
    "alone": [],
    "mpisample": [str(BUILD / "bin/mpisample"), "--trace-mpi", "-o", "data"],
    "uftrace": ["uftrace", "record", "--force", "-d", "data"],
}


class Cost(NamedTuple):
    call_ns: float  # CPU time of the calling thread.
    cpu_s: float  # Of all processes, so the recorder counts too.
    size: int  # Without the copies of binaries.


def measure(folder: Path, tool: str, *arguments: str) -> Cost:
    shutil.rmtree(folder / "data", ignore_errors=True)
    launcher = ["mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none", "-n", "1"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    printed = subprocess.run([*launcher, *TOOLS[tool], "./mpi_calls", *arguments], cwd=folder, check=True,
                             stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
    cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    files = [path for path in (folder / "data").rglob("*") if path.suffix in (".mps", ".dat")]
    return Cost(float(printed), cpu_s, sum(path.stat().st_size for path in files))


def least(costs: list[Cost]) -> Cost:
    return Cost(min(c.call_ns for c in costs), min(c.cpu_s for c in costs), min(c.size for c in costs))


def best_costs(folder: Path, kind: str, calls: int, rounds: int) -> dict[str, Cost]:
    """The tools take turns, and the least of each figure counts."""
    results = [{tool: measure(folder, tool, kind, str(calls)) for tool in TOOLS} for _ in range(rounds)]
    return {tool: least([result[tool] for result in results]) for tool in TOOLS}


def compare(kind: str, calls: int, costs: dict[str, Cost], start_up: dict[str, Cost]) -> float:
    """Prints what each tool adds to a call, and gives our share of what uftrace adds."""
    added = {tool: cost.call_ns - costs["alone"].call_ns for tool, cost in costs.items()}
    cpu = {tool: (cost.cpu_s - start_up[tool].cpu_s) * 1e9 / calls for tool, cost in costs.items()}
    for tool in ("mpisample", "uftrace"):
        print(f"{kind:<12}{tool:<11}{added[tool]:8.0f}{added[tool] / added['uftrace']:7.2f}"
              f"{cpu[tool] - cpu['alone']:18.0f}{costs[tool].size / calls:7.1f}", flush=True)
    return added["mpisample"] / added["uftrace"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=3_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["mpicc.openmpi", "-O2", BENCH / "programs/mpi_calls.c", "-o", folder / "mpi_calls"], check=True)
        start_up = best_costs(folder, "poll", 1, options.rounds)
        print("call        tool        rank ns  ratio  all processes ns  bytes")
        ratios = [compare(kind, options.calls, best_costs(folder, kind, options.calls, options.rounds), start_up)
                  for kind in ("query", "poll", "message", "collective")]
        ours, theirs = (measure(folder, tool, "second").size for tool in ("mpisample", "uftrace"))
    print(f"a second of polling: mpisample {ours / 1e6:.3f} MB, uftrace {theirs / 1e6:.0f} MB")
    return 0 if max(ratios) <= MOST_OF_UFTRACE and ours < MOST_BYTES_FOR_POLLING else 1


if __name__ == "__main__":
    sys.exit(main())
