#!/usr/bin/env python3
"""What Python frames add to a sample's cost, and whether their shares are those that py-spy finds."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from common import BENCH, RATE, at_most, interleave, output_of, scratch_folder, show

PYTHONS = Path(os.environ.get("MPISAMPLE_TEST_PYTHONS", "/var/tmp/mpisample-pythons"))
VERSIONS = {"3.9": f"{PYTHONS}/3.9/bin/python3", "3.11": "/usr/bin/python3.11", "3.13": f"{PYTHONS}/3.13/bin/python3"}
FUNCTIONS = ["generating", "looping", "sorting"]
SAMPLED = ["mpisample", "-F", str(RATE)]


def cost() -> bool:
    source = str(BENCH / "programs/sample_gap.c")
    output_of(["gcc", "-O2", source, "-o", "plain"])
    output_of(["gcc", "-O2", "-shared", "-fPIC", source, "-o", "plain.so"])
    contestants = {"plain": [*SAMPLED, "./plain"]}
    for version, python in VERSIONS.items():
        contestants[version] = [*SAMPLED, python, str(BENCH / "programs/python_depth.py"), "./plain.so", "30"]
    medians = show("Microseconds for a sample of 20 C frames, alone and under 30 Python frames",
                   interleave(contestants, lambda command: float(output_of(command)), 9))
    return all([at_most(f"{version} over plain", medians[version] / medians["plain"], 1.3) for version in VERSIONS])


def shares(folded: str, spelling: str) -> list[float]:
    stacks = [line.rsplit(" ", 1) for line in folded.splitlines()]
    counts = [sum(int(count) for frames, count in stacks if spelling.format(name) in frames) for name in FUNCTIONS]
    return [100 * count / sum(counts) for count in counts]


def agreement(version: str, python: str) -> bool:
    program = [python, str(BENCH / "programs/python_shares.py")]
    truth = [float(word) for word in output_of([*SAMPLED, "-o", "shares", *program]).split()]
    ours = shares(output_of(["mpisample-collapse", "--time", "cpu", "shares"]), "py::{}:")
    shutil.rmtree("shares")
    # It often fails in waiting for the program, after it has written its file.
    subprocess.run([f"{PYTHONS}/py-spy/bin/py-spy", "record", "-r", "500", "-f", "raw", "-o", f"spy-{version}", "--",
                    *program], capture_output=True, check=False)
    theirs = shares(Path(f"spy-{version}").read_text(), ";{} (")
    print(f"\nPython {version}: percent by the program's clock, by mpisample and by py-spy")
    for name, true, our, their in zip(FUNCTIONS, truth, ours, theirs):
        print(f"  {name:<26} {true:.1f} {our:.1f} {their:.1f}")
    return at_most("largest difference", max(abs(our - their) for our, their in zip(ours, theirs)), 3)


if __name__ == "__main__":
    with scratch_folder():
        results = [cost(), *(agreement(version, python) for version, python in VERSIONS.items())]
    sys.exit(not all(results))
