#!/usr/bin/python3
"""What the agent adds to the work of the dynamic linker, against running alone. Fails if a target is missed."""

import sys
from pathlib import Path

from common import BENCH, Command, at_most, interleave, output_of, scratch_folder, show

ROUNDS = 7


def compare(title: str, command: Command, digits: int) -> tuple[float, float]:
    """Gives the medians alone and under mpisample."""
    contestants = {"alone": command, "mpisample": ["mpisample", *command]}
    medians = show(title, interleave(contestants, lambda each: float(output_of(each)), ROUNDS), digits)
    return medians["alone"], medians["mpisample"]


def main() -> int:
    with scratch_folder():
        source = str(BENCH / "programs/loader.c")
        output_of(["mpicc.openmpi", "-O2", "-Wl,--no-as-needed", source, "-o", "loader"])
        output_of(["gcc", "-O2", "-DPLUGIN", "-fno-plt", "-shared", "-fPIC", source, "-o", "large.so"])
        Path("idle.c").write_text("int main(void) { return 0; }")
        output_of(["mpif90.openmpi", "-Wl,--no-as-needed", "idle.c", "-o", "idle"])
        alone, ours = compare("A dlsym, in microseconds", ["./loader", "dlsym"], 3)
        holds = at_most("times as long", ours / alone, 1.5)
        alone, ours = compare("Loading a -fno-plt library of 30 MB that calls MPI, in microseconds",
                              ["./loader", "load", "./large.so"], 0)
        holds &= at_most("milliseconds more", (ours - alone) / 1000, 1)
        compare("Starting a small program, in microseconds", ["./loader", "start", "true"], 0)
        compare("Starting a program that links MPI with its Fortran bindings, in microseconds",
                ["./loader", "start", "./idle"], 0)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
