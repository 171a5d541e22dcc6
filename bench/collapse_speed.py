#!/usr/bin/python3
"""Times mpisample-collapse beside `perf script` and folding: on LAMMPS, then on large runs generated from it."""

import argparse
import os
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MELT = Path("/usr/share/lammps/examples/melt/in.melt")
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
LAMMPS = ["lmp", "-in", "in.melt", "-log", "none", "-screen", "none"]
PERF_RECORD = 'exec perf record -q -z -e task-clock -F 999 --call-graph dwarf -o "perf.$OMPI_COMM_WORLD_RANK" "$@"'
# As little work as folding can be, so that the peer is not held back by a slow script.
FOLD = r"""/^\t/ { $1 = ""; stack = $0 ";" stack } /^$/ { n[stack]++; stack = "" } END { for (s in n) print s, n[s] }"""
DESCRIPTORS = 32


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(script: str) -> Timing:
    started = time.monotonic()
    with subprocess.Popen(["bash", "-o", "pipefail", "-c", script], stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"this failed: {script}")
    return Timing(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def interleave(scripts: dict[str, str], repeats: int) -> dict[str, float]:
    """Prints each script's timings, and gives its median in seconds. The first round only fills the caches."""
    rounds = [{name: measure(script) for name, script in scripts.items()} for _ in range(repeats + 1)][1:]
    medians = {}
    for name in scripts:
        seconds = [timings[name].seconds for timings in rounds]
        medians[name] = statistics.median(seconds)
        cpu = statistics.median(timings[name].cpu_seconds for timings in rounds)
        memory = max(timings[name].megabytes for timings in rounds)
        print(f"{name:<24} {medians[name]:8.3f} s ({min(seconds):.3f} to {max(seconds):.3f})"
              f" {cpu:8.3f} s CPU {memory:6.0f} MB", flush=True)
    return medians


def samples_in(*folded: str) -> int:
    return sum(int(line.rsplit(b" ", 1)[1]) for name in folded for line in Path(name).read_bytes().splitlines())


def record_lammps(steps: int) -> None:
    Path("in.melt").write_text(re.sub(r"(?m)^run\s+\d+", f"run {steps}", MELT.read_text()))
    subprocess.run([*MPIRUN, "mpisample", "-o", "2", *LAMMPS], check=True)
    subprocess.run([*MPIRUN, "sh", "-c", PERF_RECORD, "sh", *LAMMPS], check=True)


def compare(build: Path, options: argparse.Namespace) -> None:
    record_lammps(options.steps)
    one_rank = f"perf script --no-inline -F ip,sym -i perf.$0 | awk {shlex.quote(FOLD)} > perf.$0.folded"
    scripts = {"perf script, 2 ranks": f"seq 0 1 | xargs -P2 -n1 bash -o pipefail -c {shlex.quote(one_rank)}"}
    for ranks in [2, *options.ranks]:
        if ranks != 2:
            subprocess.run([build / "bench/multiply_run", "2", str(ranks), "60", str(ranks)], check=True)
        scripts[f"collapse, {ranks} ranks"] = f"ulimit -n {DESCRIPTORS}; mpisample-collapse {ranks} > {ranks}.folded"
    largest = max(options.ranks)
    scripts[f"summary, {largest} ranks"] = f"ulimit -n {DESCRIPTORS}; mpisample-report {largest} > /dev/null"
    seconds = interleave(scripts, options.repeats)

    perf_samples = samples_in("perf.0.folded", "perf.1.folded")
    perf_cost = seconds["perf script, 2 ranks"] / perf_samples
    print()
    for ranks in [2, *options.ranks]:
        samples = samples_in(f"{ranks}.folded")
        ratio = perf_cost / (seconds[f"collapse, {ranks} ranks"] / samples)
        print(f"{ranks} ranks, {samples} samples: {ratio:.1f} times faster than perf for each sample")
    ours = sum(file.stat().st_size for file in Path("2").rglob("*.mps")) / samples_in("2.folded")
    theirs = sum(Path(f"perf.{rank}").stat().st_size for rank in (0, 1)) / perf_samples
    print(f"bytes for each sample: {ours:.2f}, perf {theirs:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--steps", type=int, default=12000, help="of LAMMPS's melt example")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1000, 10000], help="of the generated 60 s runs")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    build = options.build.resolve()
    os.environ["PATH"] = f"{build}/bin:{os.environ['PATH']}"
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory(prefix="mpisample-bench-") as folder:
        os.chdir(folder)
        compare(build, options)


if __name__ == "__main__":
    main()
