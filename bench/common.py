"""What the benchmarks share: taking turns, printing spreads, judging bounds, and a LAMMPS job."""

import contextlib
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

BENCH = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("MPISAMPLE_BUILD", BENCH.parent / "build")).resolve()
MELT = Path("/usr/share/lammps/examples/melt/in.melt")
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
RATE = 999

# A launcher binds the wrapper to the core of its rank, so all that the wrapper does is taken from the rank.
PINNED = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
TEST_PROGRAMS = BENCH.parent / "tests/programs"

Command = list[str]
Measurements = dict[str, list[float]]
Contestant = TypeVar("Contestant")
Result = TypeVar("Result")


@contextlib.contextmanager
def scratch_folder() -> Iterator[None]:
    """Goes to an empty folder, with the build's commands on the path."""
    os.environ["PATH"] = f"{BUILD}/bin:{os.environ['PATH']}"
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory(prefix="mpisample-bench-") as folder, contextlib.chdir(folder):
        yield


def output_of(command: Command) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


class Timing(NamedTuple):
    seconds: float
    megabytes: float


def measure(script: str) -> Timing:
    started = time.monotonic()
    with subprocess.Popen(["sh", "-c", script], stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"this failed: {script}")
    return Timing(time.monotonic() - started, usage.ru_maxrss / 1024)


def perf_wrapper(options: str) -> Command:
    record = f'exec perf record -q -N -e task-clock:u -F {RATE} {options} -o "perf.${{OMPI_COMM_WORLD_RANK:-0}}" "$@"'
    return ["sh", "-c", record, "sh"]


PERF = perf_wrapper("-z --call-graph dwarf")


def lammps(steps: int) -> Command:
    Path("in.melt").write_text(re.sub(r"(?m)^run\s+\d+", f"run {steps}", MELT.read_text()))
    return ["lmp", "-in", "in.melt", "-log", "none", "-screen", "none"]


def samples_in(folded: bytes) -> int:
    return sum(int(line.rsplit(b" ", 1)[1]) for line in folded.splitlines())


def interleave(contestants: dict[str, Contestant], measure: Callable[[Contestant], Result],
               rounds: int) -> dict[str, list[Result]]:
    results = [{name: measure(each) for name, each in contestants.items()} for _ in range(rounds)]
    return {name: [result[name] for result in results] for name in contestants}


def spread(values: list[float], digits: int = 0) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def show(title: str, values: Measurements, digits: int = 1) -> dict[str, float]:
    """Prints each median with its range, and gives the medians."""
    print(f"\n{title}")
    for name, each in values.items():
        print(f"  {name:<26} {spread(each, digits)}", flush=True)
    return {name: statistics.median(each) for name, each in values.items()}


def judge(what: str, value: float, holds: bool, bound: str) -> bool:
    print(f"  {what}: {value:,.2f}; must be {bound}: {'holds' if holds else 'MISSED'}", flush=True)
    return holds


def at_most(what: str, value: float, bound: float) -> bool:
    return judge(what, value, value <= bound, f"at most {bound:g}")


def at_least(what: str, value: float, bound: float) -> bool:
    return judge(what, value, value >= bound, f"at least {bound:g}")
