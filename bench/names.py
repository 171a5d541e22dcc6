#!/usr/bin/env python3
"""Strips copies of libraries, names their functions from the copies, and compares with the real symbols.

Usage: bench/names.py NAME_ADDRESSES LIBRARY...
NAME_ADDRESSES is the helper that a build with tests leaves in build/tests.
"""

import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

SHOWN = re.compile(r"(?P<name>.*?)(?P<guess>\?)? \(\S+\+0x(?P<start>[0-9a-f]+)\)")
SLOT = re.compile(r"(?P<object>.*)\+0x(?P<offset>[0-9a-f]+)")


@dataclass
class Score:
    functions: int = 0
    exported: int = 0
    derived: int = 0
    guesses: int = 0
    right_guesses: int = 0
    checked_files: int = 0
    wrong: list[str] = field(default_factory=list)  # Names without `?` that are not true.


def output_of(*command: str | Path, text: str = "") -> list[str]:
    done = subprocess.run(command, input=text, check=True, capture_output=True, text=True, errors="replace")
    return done.stdout.split("\n")[:-1]


class Truth:
    """What binutils reads from the library before it is stripped."""

    def __init__(self, library: Path) -> None:
        self.names: dict[int, set[str]] = defaultdict(set)
        self.sizes: dict[int, int] = {}
        self.objects: dict[str, set[int]] = defaultdict(set)
        for line in output_of("nm", "--defined-only", "--print-size", "--demangle", library):
            if not (match := re.fullmatch(r"(\w{16}) (\w{16}) (\w) ([^@]*).*", line)):
                continue
            address, name = int(match[1], 16), match[4]
            if match[3] in "tTwWi":
                self.names[address] |= {name, name.split(".")[0], re.sub(r"^__(\w+)_MOD_", r"\1::", name)}
                self.sizes[address] = int(match[2], 16)
            else:
                self.objects[name].add(address)
        # Some assembly code states sizes that reach into the next function.
        for start, following in pairwise(sorted(self.sizes)):
            self.sizes[start] = min(self.sizes[start], following - start)
        relocations = (line.split() for line in output_of("readelf", "--relocs", "--wide", library))
        self.pointers = {int(r[0], 16): int(r[3], 16) for r in relocations if r[2:3] == ["R_X86_64_RELATIVE"]}
        starts = "\n".join(f"{start:x}" for start in self.sizes)
        places = output_of("addr2line", "--basenames", "-e", library, text=starts)
        self.files = {start: place.split(":")[0] for start, place in zip(self.sizes, places, strict=True)}

    def holds(self, name: str, start: int) -> bool:
        if name.startswith("in "):
            return self.files[start] == name[3:]
        if slot := SLOT.fullmatch(name):
            return any(self.pointers.get(at + int(slot["offset"], 16)) == start for at in self.objects[slot["object"]])
        return name in self.names[start]


def measure(helper: Path, library: Path) -> Score:
    truth = Truth(library)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "stripped.so"
        output_of("strip", "-o", copy, library)
        middles = "\n".join(f"{start + size // 2:x}" for start, size in truth.sizes.items())
        shown = [line.split("\t")[0] for line in output_of(helper, copy, "--no-inline", text=middles)]

    score = Score(functions=len(shown))
    for start, text in zip(list(truth.sizes), shown, strict=True):
        if text.startswith("stripped.so+0x"):
            continue
        text = text.split("? (or ")[0]  # Of folded functions, the first has to be right.
        match = SHOWN.fullmatch(text)
        if match and match["guess"] and SLOT.fullmatch(match["name"]):
            score.derived += 1  # Set at run time, so the file cannot tell whether it is right.
            continue
        if text.startswith("in "):
            if truth.files[start] == "??":
                score.derived += 1  # Without DWARF it cannot be checked.
                continue
            score.checked_files += 1
        right = truth.holds(match["name"] if match else text, start)
        if match and match["guess"]:
            score.guesses += 1
            score.right_guesses += right
            continue
        score.derived += bool(match)
        score.exported += not match
        if not right:
            score.wrong.append(f"{text} for {min(truth.names[start])}")
    return score


def main(helper: str, *libraries: str) -> None:
    print("| Library | Not exported | Named by an object or a file | Guessed | Guesses right | Wrong without `?` |")
    print("|---|--:|--:|--:|--:|--:|")
    for library in libraries:
        score = measure(Path(helper), Path(library))
        hidden = max(score.functions - score.exported, 1)
        print(f"| {library} | {hidden:,} | {score.derived / hidden:.0%} | {score.guesses / hidden:.0%} | "
              f"{score.right_guesses / max(score.guesses, 1):.0%} | {len(score.wrong)} |")
        if score.checked_files:
            print(f"{score.checked_files} of the Fortran files could be checked", file=sys.stderr)
        for line in score.wrong:
            print(line, file=sys.stderr)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
