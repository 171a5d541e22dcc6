"""What the tracing benchmarks share: a program runs alone, under mpisample and under uftrace, in turns."""

import argparse
import resource
import shutil
import statistics
import subprocess
from pathlib import Path
from typing import NamedTuple

from common import BUILD, spread

MPISAMPLE = BUILD / "bin/mpisample"
MOST_OF_UFTRACE = 0.5


class Cost(NamedTuple):
    call_ns: float  # As the program prints it.
    cpu_ns: float  # Of all processes, so the recorder counts too.
    size: int  # Without the copies of binaries.


def parse_options(description: str | None, calls: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--calls", type=int, default=calls)
    parser.add_argument("--rounds", type=int, default=7, help="the tools take turns, and the median round counts")
    return parser.parse_args()


def children_cpu_ns() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def print_row(kind: str, tool: str, thread: str, ratio: str, everything: str, size: str) -> None:
    print(f"{kind:<12}{tool:<11}{thread:<20}{ratio:<22}{everything:<20}{size}", flush=True)


class Contest:
    """The program takes a kind of call and their number, and prints the nanoseconds that one took."""

    def __init__(self, program: Path, launcher: list[str], ours: list[str], uftrace: list[str]) -> None:
        self.program = program
        self.data = program.parent / "data"
        self.commands = {
            "alone": launcher,
            "mpisample": [*launcher, str(MPISAMPLE), *ours, "-o", str(self.data)],
            "uftrace": [*launcher, "uftrace", "record", *uftrace, "-d", str(self.data)],
        }

    def measure(self, tool: str, *arguments: str) -> Cost:
        shutil.rmtree(self.data, ignore_errors=True)
        before = children_cpu_ns()
        printed = subprocess.run([*self.commands[tool], self.program, *arguments], cwd=self.program.parent, check=True,
                                 stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
        cpu_ns = children_cpu_ns() - before
        files = [path for path in self.data.rglob("*") if path.suffix in (".mps", ".dat")]
        return Cost(float(printed), cpu_ns, sum(path.stat().st_size for path in files))

    def take_turns(self, kind: str, calls: int, rounds: int) -> list[dict[str, Cost]]:
        return [{tool: self.measure(tool, kind, str(calls)) for tool in self.commands} for _ in range(rounds)]

    def meets_target(self, kinds: list[str], calls: int, rounds: int) -> bool:
        """Prints what each tool adds to each kind of call."""
        idle = self.take_turns(kinds[0], 1, rounds)
        start_up_ns = {tool: statistics.median(turn[tool].cpu_ns for turn in idle) for tool in self.commands}
        print(f"Added to a call: the median of {rounds} rounds of {calls} calls, with the least and the most.")
        print_row("call", "tool", "calling thread, ns", "share of uftrace's", "all processes, ns", "bytes")
        ratios = [compare(kind, calls, self.take_turns(kind, calls, rounds), start_up_ns) for kind in kinds]
        return max(ratios) <= MOST_OF_UFTRACE


def compare(kind: str, calls: int, turns: list[dict[str, Cost]], start_up_ns: dict[str, float]) -> float:
    """Prints a row for each tool, and gives our median share of what uftrace adds to the calling thread."""
    added = {tool: [turn[tool].call_ns - turn["alone"].call_ns for turn in turns] for tool in ("mpisample", "uftrace")}
    ratios = [ours / theirs for ours, theirs in zip(added["mpisample"], added["uftrace"])]
    for tool, in_thread in added.items():
        start_up = start_up_ns[tool] - start_up_ns["alone"]
        in_all = [(turn[tool].cpu_ns - turn["alone"].cpu_ns - start_up) / calls for turn in turns]
        size = statistics.median(turn[tool].size for turn in turns) / calls
        print_row(kind, tool, spread(in_thread), spread(ratios, 2) if tool == "mpisample" else "", spread(in_all),
                  f"{size:.1f}")
    return statistics.median(ratios)
