#!/usr/bin/python3
"""For each finding within a rank, runs a job that has it, and the same job after the remedy. Exits with 1 if a remedy
gains nothing, or a promised saving is off by more than a quarter. The tests run the same cases."""

import argparse
import json
import os
import shutil
import statistics
import sys
from dataclasses import dataclass, field
from typing import Any

from common import TEST_PROGRAMS, Command, at_least, at_most, output_of, scratch_folder, spread

OPENBLAS = os.environ.get("MPISAMPLE_TEST_OPENBLAS", "/var/tmp/mpisample-openblas")
TWO_RANKS = ["mpirun.mpich", "-n", "2"]
KEEP_MEMORY = ["MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=100000000000"]
TUNED_BLAS = f"LD_PRELOAD={OPENBLAS}/usr/lib/{os.uname().machine}-linux-gnu/openblas-pthread/libopenblas.so.0"
TEAM = ["OMP_NUM_THREADS=2", "OMP_WAIT_POLICY=active"]


@dataclass
class Case:
    """`before` and `after` are what stands before mpisample. SLOW and FAST are slow.c, with and without vectors."""
    kind: str
    function: str | None
    advice: str
    program: Command
    before: Command = field(default_factory=list)
    after: Command | None = None
    fixed_program: Command | None = None

    def command(self, is_fixed: bool, programs: dict[str, str]) -> Command:
        start = self.after if is_fixed and self.after is not None else self.before
        program = self.program if not is_fixed else self.fixed_program or [*self.program, "fixed"]
        return ["env", *start, "mpisample", *(programs.get(word, word) for word in program)]


BUILDS = {"SLOW": ["-g", "-fopenmp", "-fno-tree-vectorize", "-fno-optimize-sibling-calls"],
          "FAST": ["-g", "-fopenmp", "-O3", "-march=native"]}

CASES = {
    "faults": Case("page_faults", "fill", KEEP_MEMORY[0], ["SLOW", "faults"], TWO_RANKS, KEEP_MEMORY + TWO_RANKS),
    "calls": Case("system_calls", "ask_for_parent", "fewer", ["SLOW", "calls"], TWO_RANKS),
    "collector": Case("garbage_collection", "py::make_cells.<locals>.<listcomp>:collects.py", "gc.disable()",
                      ["/usr/bin/python3", str(TEST_PROGRAMS / "python/collects.py")]),
    "blas-threads": Case("oversubscribed", None, "OPENBLAS_NUM_THREADS=1", ["SLOW", "much-blas"],
                         [TUNED_BLAS, *TWO_RANKS], [TUNED_BLAS, "OPENBLAS_NUM_THREADS=1", *TWO_RANKS]),
    "one-core": Case("shared_cpus", None, "--bind-to core", ["SLOW", "work"], [*TWO_RANKS, "taskset", "-c", "0"],
                     [*TWO_RANKS, "-bind-to", "core"]),
    "io": Case("io", "write_log", "larger pieces", ["SLOW", "io"], TWO_RANKS),
    "leak": Case("memory_growth", "fill", "never frees", ["SLOW", "leak"]),
    "uneven": Case("openmp", "triangle", "schedule(dynamic)", ["SLOW", "uneven"], [*TEAM, "OMP_SCHEDULE=static"],
                   [*TEAM, "OMP_SCHEDULE=dynamic"]),
    "serial": Case("openmp", "work", "Parallelise", ["SLOW", "serial"], TEAM),
    "tiny": Case("openmp", "tiny_loops", "outer loop", ["SLOW", "tiny"], TEAM),
    "blas": Case("slow_library", "dgemm_", "OpenBLAS", ["SLOW", "blas"], [], [TUNED_BLAS, "OPENBLAS_NUM_THREADS=1"]),
    "scalar": Case("scalar_loop", "scale", "-O3 -march=native", ["SLOW", "scalar"], fixed_program=["FAST", "scalar"]),
}


def summary_of(command: Command) -> Any:
    shutil.rmtree("mpisample.data", ignore_errors=True)
    output_of(command)
    return json.loads(output_of(["mpisample-report", "--json"]))


def keeps_its_promise(name: str, programs: dict[str, str], rounds: int) -> bool:
    case = CASES[name]
    runs = [[summary_of(case.command(is_fixed, programs)) for is_fixed in (False, True)] for _ in range(rounds)]
    before, after = ([pair[side]["elapsed_s"] for pair in runs] for side in (0, 1))
    firsts = [slow["findings"][0] for slow, _ in runs if slow["findings"]]
    promises = [finding["saves_s"] for finding in firsts if finding["saves_s"] is not None]
    print(f"{name}: {spread(before, 2)} s, then {spread(after, 2)} s; "
          f"promised {spread(promises, 2) if promises else 'nothing'}")
    gain = statistics.median(before) - statistics.median(after)
    holds = [at_least("runs whose first finding it is", sum(each["kind"] == case.kind for each in firsts), rounds),
             at_least("seconds gained", gain, 0)]
    if promises:
        holds.append(at_most("the promise is off by so many percent",
                             abs(100 * statistics.median(promises) / gain - 100), 25))
    return all(holds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    with scratch_folder():
        for name, flags in BUILDS.items():
            output_of(["mpicc.mpich", "-O2", *flags, str(TEST_PROGRAMS / "slow.c"), "-o", name])
        programs = {name: f"./{name}" for name in BUILDS}
        return 0 if all([keeps_its_promise(name, programs, options.rounds) for name in options.only]) else 1


if __name__ == "__main__":
    sys.exit(main())
