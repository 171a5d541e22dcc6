#!/usr/bin/python3
"""Gives three applications an imbalance, predicts the run without it, and measures that run.
Then compares a default run's blame with a full trace's. Exits with 1 if a bound is missed."""

import argparse
import json
import os
import re
import shutil
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import BENCH, MPIRUN, Command, at_most, lammps, output_of, scratch_folder, spread

CAVITY = Path("/usr/share/doc/openfoam-examples/examples/incompressible/icoFoam/cavity/cavity")
CAVITY_SIDE = 240
UNEVEN, EVEN = 0.7, 0.5


def melt(share: float) -> Command:
    command = lammps(5000)
    text = Path("in.melt").read_text()
    Path("in.melt").write_text("processors 2 1 1\n" + re.sub(r"(?m)^run\s", f"balance 0.9 x {share}\nrun ", text))
    return command


def cavity(share: float) -> Command:
    case = Path(f"cavity-{share}")
    os.environ["WM_PROJECT_DIR"] = "/usr/share/openfoam"
    if not case.exists():
        shutil.copytree(CAVITY, case)
        # A fixed number of iterations, so that the decomposition does not change the work.
        for name, pattern, replacement in [
                ("blockMeshDict", r"\(20 20 1\)", f"({CAVITY_SIDE} {CAVITY_SIDE} 1)"),
                ("controlDict", r"endTime +0.5;", "endTime 0.0036;"), ("controlDict", r"0\.005;", "0.0002;"),
                ("fvSolution", r"DIC;", "DIC; minIter 300; maxIter 300;")]:
            file = case / "system" / name
            file.write_text(re.sub(pattern, replacement, file.read_text()))
        head = "FoamFile {{ version 2.0; format ascii; class {}; object {}; }}\n"
        cells = CAVITY_SIDE**2
        owners = " ".join("0" if cell < share * cells else "1" for cell in range(cells))
        (case / "constant/owners").write_text(head.format("labelList", "owners") + f"{cells} ({owners})\n")
        (case / "system/decomposeParDict").write_text(
            head.format("dictionary", "decomposeParDict")
            + 'numberOfSubdomains 2; method manual; coeffs { dataFile "owners"; }\n')
        for tool in ("blockMesh", "decomposePar"):
            output_of([tool, "-case", str(case)])
    return ["icoFoam", "-parallel", "-case", str(case)]


def poisson(share: float) -> Command:
    os.environ["PETSC_DIR"] = str(next(Path("/usr/lib/petscdir").glob("petsc*/*-real")))
    return ["/usr/bin/python3", str(BENCH / "programs/poisson.py"), str(share)]


# How each is run with a share of the work on its first rank, and the function that this work is in.
APPLICATIONS: dict[str, tuple[Callable[[float], Command], str]] = {
    "LAMMPS": (melt, "LAMMPS_NS::Verlet::run"), "OpenFOAM": (cavity, "Foam::*::solve*"),
    "PETSc": (poisson, "KSPSolve")}


def record(command: Command, *options: str) -> None:
    shutil.rmtree("mpisample.data", ignore_errors=True)
    output_of([*MPIRUN, "mpisample", *options, *command])


def report(*arguments: str) -> Any:
    return json.loads(output_of(["mpisample-report", *arguments, "--json"]))


def predicts_well(name: str, rounds: int) -> bool:
    command, function = APPLICATIONS[name]
    uneven, predicted, even = [], [], []
    for _ in range(rounds):
        record(command(UNEVEN))
        prediction = report("predict", "--balance", function)
        uneven.append(prediction["elapsed_s"])
        predicted.append(prediction["predicted_s"])
        record(command(EVEN))
        even.append(report("predict", "--ideal-network")["elapsed_s"])
    print(f"{name}: uneven {spread(uneven, 2)} s, predicted {spread(predicted, 2)} s, even {spread(even, 2)} s")
    miss = abs(statistics.median(predicted) - statistics.median(even)) / statistics.median(uneven)
    return at_most("the prediction is off by so many percent of the run time", 100 * miss, 5)


def blame_shares(*options: str) -> defaultdict[str, float]:
    record(melt(UNEVEN), *options)
    shares: defaultdict[str, float] = defaultdict(float)
    for row in report("summary")["blame"]:
        shares[row["function"]] += 100 * row["share"]
    return shares


def blames_as_a_trace(rounds: int) -> bool:
    gaps = []
    for _ in range(rounds):
        default, traced = blame_shares(), blame_shares("--trace-mpi")
        gaps.append(max(abs(default[function] - traced[function]) for function in default | traced))
    print(f"LAMMPS: blame differs from a full trace's by at most {spread(gaps, 1)} points")
    return at_most("points", statistics.median(gaps), 5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with scratch_folder():
        return 0 if all([*(predicts_well(name, rounds) for name in APPLICATIONS), blames_as_a_trace(rounds)]) else 1


if __name__ == "__main__":
    sys.exit(main())
