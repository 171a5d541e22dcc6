#!/usr/bin/python3
"""What keeping binaries costs a short job: bytes on disk, and the wrapper's CPU time and memory."""

import argparse
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from common import Command, at_most, interleave, lammps, output_of, scratch_folder, show

TRAINING = """
import torch
torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(14400, 10))
optimizer = torch.optim.Adam(model.parameters())
for step in range(150):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(torch.randn(32, 3, 32, 32)), torch.randint(10, (32,))).backward()
    optimizer.step()
"""

SLOW_TO_COMPILE = """
#include <regex>
bool matches(const char* text) { return std::regex_match(text, std::regex(text)); }
"""

# The shell's parent is the wrapper, which has kept all after the next flush. `times` gives the job's CPU time.
MEASURING = '"$@" >/dev/null; sleep 1.5; cat /proc/$PPID/task/*/schedstat; grep VmHWM /proc/$PPID/status; times'


@dataclass
class Cost:
    added_mb: float
    wrapper_ms: float
    memory_mb: float
    job_ms: float


def megabytes_kept() -> float:
    """A file with several links counts once."""
    files = [path.stat() for path in Path("mpisample.data").glob("*/binaries/*")]
    return sum({file.st_ino: file.st_size for file in files}.values()) / 1e6


def cost_of(job: Command, turn: str) -> Cost:
    if turn != "second run":
        shutil.rmtree("mpisample.data", ignore_errors=True)
    before = megabytes_kept()
    options = ["--keep-binaries", "0"] if turn == "keeping nothing" else []
    *threads, memory, _, children = output_of(["mpisample", *options, "sh", "-c", MEASURING, "sh", *job]).splitlines()
    job_seconds = sum(60 * int(time.split("m")[0]) + float(time.split("m")[1][:-1]) for time in children.split())
    return Cost(megabytes_kept() - before, sum(int(thread.split()[0]) for thread in threads) / 1e6,
                int(memory.split()[1]) / 1024, 1000 * job_seconds)


def measure(name: str, job: Command, rounds: int) -> bool:
    turns = {turn: turn for turn in ("keeping nothing", "first run", "second run")}
    costs = interleave(turns, lambda turn: cost_of(job, turn), rounds)

    def table(title: str, field: str) -> dict[str, float]:
        return show(f"{name}: {title}", {turn: [getattr(cost, field) for cost in costs[turn]] for turn in turns})

    added = table("kept binaries that a run adds to the folder (MB)", "added_mb")
    table("peak resident memory of the wrapper (MB)", "memory_mb")
    job_ms = table("CPU time of the job (ms)", "job_ms")["keeping nothing"]
    wrapper = table("CPU time of the wrapper (ms)", "wrapper_ms")
    return all([at_most("the second run's bytes over the first's", added["second run"] / added["first run"], 0.25),
                at_most("keeping in a first run, in percent of the job's CPU time",
                        100 * (wrapper["first run"] - wrapper["keeping nothing"]) / job_ms, 5)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--pytorch", metavar="PYTHON", help="also train a small network with this interpreter")
    options = parser.parse_args()
    with scratch_folder():
        Path("regex.cpp").write_text(SLOW_TO_COMPILE)
        jobs = {"LAMMPS": lammps(1000), "clang": ["clang++", "-O2", "-c", "regex.cpp"]}
        if options.pytorch:
            jobs["PyTorch"] = [options.pytorch, "-c", TRAINING]
        return 0 if all([measure(name, job, options.rounds) for name, job in jobs.items()]) else 1


if __name__ == "__main__":
    sys.exit(main())
