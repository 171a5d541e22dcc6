#!/usr/bin/env python3
"""What Python frames add to a sample's cost, and whether their shares are those that py-spy finds."""

import os
import shutil
import sys
from pathlib import Path

from common import BENCH, RATE, Command, at_most, interleave, output_of, scratch_folder, show

PYTHONS = Path(os.environ.get("MPISAMPLE_TEST_PYTHONS", "/var/tmp/mpisample-pythons"))
VERSIONS = {"3.9": f"{PYTHONS}/3.9/bin/python3", "3.11": "/usr/bin/python3.11", "3.13": f"{PYTHONS}/3.13/bin/python3"}
FUNCTIONS = ["generating", "looping", "sorting"]
SAMPLED = ["mpisample", "-F", str(RATE)]


def cost() -> bool:
    source = str(BENCH / "programs/stolen_time.c")
    output_of(["gcc", "-O2", source, "-o", "plain"])
    output_of(["gcc", "-O2", "-shared", "-fPIC", source, "-o", "plain.so"])
    plain = ["./plain", "0.1", "0.5"]
    contestants = {"unsampled": plain, "plain": [*SAMPLED, *plain]}
    for version, python in VERSIONS.items():
        contestants[version] = [*SAMPLED, python, str(BENCH / "programs/python_depth.py"), "./plain.so", "30"]

    def stolen(command: Command) -> float:
        return float(output_of(command)) / RATE

    medians = show("Microseconds lost in each period: 20 C frames, alone and under 30 Python frames",
                   interleave(contestants, stolen, 5))
    base = medians["unsampled"]
    return all([at_most(f"{version} over plain", (medians[version] - base) / (medians["plain"] - base), 1.3)
                for version in VERSIONS])


def shares(folded: str, spelling: str) -> list[float]:
    stacks = [line.rsplit(" ", 1) for line in folded.splitlines()]
    counts = [sum(int(count) for frames, count in stacks if spelling.format(name) in frames) for name in FUNCTIONS]
    return [100 * count / sum(counts) for count in counts]


def agreement(version: str, python: str) -> bool:
    program = [python, str(BENCH / "programs/python_shares.py")]
    output_of([*SAMPLED, "-o", "shares", *program])
    ours = shares(output_of(["mpisample-collapse", "--time", "cpu", "shares"]), "py::{}:")
    shutil.rmtree("shares")
    output_of([f"{PYTHONS}/py-spy/bin/py-spy", "record", "-r", "500", "-f", "raw", "-o", "spy", "--", *program])
    theirs = shares(Path("spy").read_text(), ";{} (")
    print(f"\nPython {version}: percent by mpisample and by py-spy")
    for name, our, their in zip(FUNCTIONS, ours, theirs):
        print(f"  {name:<26} {our:.1f} {their:.1f}")
    return at_most("largest difference", max(abs(our - their) for our, their in zip(ours, theirs)), 3)


if __name__ == "__main__":
    with scratch_folder():
        results = [cost(), *(agreement(version, python) for version, python in VERSIONS.items())]
    sys.exit(not all(results))
