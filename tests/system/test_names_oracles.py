"""Names in real libraries, held against what LLVM, elfutils and binutils read there."""

import json
import os
import random
import re
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from harness import BUILD, CONDA, ROOT, need, run

LIBC = Path("/usr/lib/x86_64-linux-gnu/libc.so.6")


def existing(path):
    return path if path.exists() else pytest.skip(f"{path} is not installed")


def debug_file_of(library):
    if ".debug_info" in run(["readelf", "-SW", library]).stdout:
        return library
    build_id = re.search(r"Build ID: (\w+)", run(["readelf", "-n", library]).stdout)[1]
    return existing(Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"))


def functions_of(library):
    """The names of each function, by its start and size."""
    functions = defaultdict(set)
    listing = run(["nm", "--defined-only", "--print-size", "--demangle", debug_file_of(library)]).stdout
    for start, size, name in re.findall(r"^(\w{16}) (\w{16}) [tTwWi] ([^@\n]*)", listing, re.MULTILINE):
        name = re.sub(r"( \[clone )?\.(cold|part|isra|constprop|lto_priv|localalias).*", "", name)
        functions[int(start, 16), int(size, 16)].add(re.sub(r"^__(\w+?)_MOD_", r"\1::", name))
    return functions


def our_chains(library, addresses, *options):
    result = run([need(BUILD / "tests/name_addresses"), library, *options],
                 stdin_text="\n".join(f"{address:x}" for address in addresses))
    assert result.stderr == ""
    rows = (line.split("\t") for line in result.stdout.splitlines())
    return [list(zip(row[0::3], row[1::3], map(int, row[2::3]))) for row in rows]


def llvm_chains(library, addresses):
    text = run([need("llvm-symbolizer"), f"--obj={library}", "--output-style=JSON", "--functions=short"],
               stdin_text="\n".join(map(hex, addresses))).stdout
    chains = (reversed(json.loads(line)["Symbol"]) for line in text.splitlines())
    return [[(frame["FunctionName"], frame["FileName"], frame["Line"]) for frame in chain] for chain in chains]


def elfutils_lines(library, address):
    text = run([need("eu-addr2line"), "-e", library, "--inlines", hex(address)]).stdout
    return [int(line.split(":")[1]) for line in reversed(text.splitlines())]


def same_place(ours, theirs):
    # LLVM 14 puts a relative compilation folder in front twice.
    return ours[2] == theirs[2] and (ours[2] == 0 or os.path.basename(ours[1]) == os.path.basename(theirs[1]))


def same_function(ours, theirs):
    """LLVM gives the name as the compiler spelled it, and we as the demangler does, with scope and parameters."""
    return re.match(r"operator|[^<]*", theirs[0])[0] in ours[0]


@pytest.mark.parametrize("library", [LIBC, CONDA / "mpich/lib/libstdc++.so.6", CONDA / "mpich/lib/libucp.so.0",
                                     CONDA / "mpich/lib/libgfortran.so.5"], ids=lambda path: path.name)
def test_functions_inline_chains_and_lines_agree_with_llvm(library):
    functions = functions_of(existing(library))
    chooser = random.Random(1)
    chosen = chooser.choices(list(functions), [size ** 0.5 for _, size in functions], k=2500)
    addresses = [start + chooser.randrange(size) for start, size in chosen]

    differences = []
    chains = our_chains(library, addresses, "--lines")
    for function, address, ours, theirs in zip(chosen, addresses, chains, llvm_chains(library, addresses), strict=True):
        # Of several aliases, LLVM may show another one than we do.
        name = ours[0][0].split("? (or ")[0]
        same_outer = name in functions[function] or (theirs[0][0] and same_function(ours[0], theirs[0]))
        same_inlines = len(ours) == len(theirs) and all(map(same_function, ours[1:], theirs[1:]))
        same_lines = all(map(same_place, ours, theirs)) or [f[2] for f in ours] == elfutils_lines(library, address)
        if not (same_outer and same_inlines and same_lines):
            differences.append((hex(address), ours, theirs, functions[function]))
    assert differences == []
    assert sum(len(chain) > 1 for chain in chains) > 100


@pytest.mark.parametrize("library", [Path("/usr/lib/x86_64-linux-gnu/libmpich.so.12"), LIBC,
                                     CONDA / "mpich/lib/libucp.so.0"], ids=lambda path: path.name)
def test_a_kept_copy_is_smaller_and_gives_the_same_names(library, work):
    ranges = re.findall(r"pc=(\w+)\.\.", run(["readelf", "-wfN", existing(library)]).stdout)
    addresses = [int(start, 16) + 1 for start in ranges[::5]]
    original = our_chains(library.resolve(), addresses, "--lines")
    assert our_chains(library.resolve(), addresses, "--lines", "--keep", work) == original
    assert sum(file.stat().st_size for file in (work / "binaries").iterdir()) < 0.8 * library.stat().st_size


@pytest.mark.parametrize("library", ["libLLVM-14.so.1", "packed"])
def test_an_excerpt_gives_the_same_names_but_for_guesses(library, work):
    """Both are stripped. The second has packed relocations, and a table that points at its hidden functions."""
    path = Path("/usr/lib/x86_64-linux-gnu", library)
    if library == "packed":
        path = work / "libpacked.so"
        hidden = "".join(f"h{i}: .cfi_startproc\n.fill 9, 1, 0x90\nret\n.cfi_endproc\n" for i in range(500))
        table = "".join(f".quad h{i}\n" for i in range(500))
        Path("a.s").write_text(f".text\n{hidden}.data\n.balign 8\n.globl table\n.type table, @object\n"
                               f"table:\n{table}.size table, 4000\n.zero 5000000\n")
        run(["gcc", "-shared", "-s", "-Wl,-z,pack-relative-relocs,-z,noexecstack", "a.s", "-o", path])
    chooser = random.Random(1)
    code = re.findall(r"PROGBITS +(\w+) \w+ (\w+) \w+ +AX", run(["readelf", "-SW", existing(path)]).stdout)
    addresses = [int(start, 16) + chooser.randrange(int(size, 16)) for start, size in code for _ in range(1000)]
    original = [chain[0][0] for chain in our_chains(path, addresses)]
    kept = [chain[0][0] for chain in our_chains(path, addresses, "--keep", work)]
    assert kept == [re.sub(r".*\? \((\S+\+0x\w+)\)$", r"\1", name) for name in original]
    assert any(name.startswith(("table+0x", "vtable for")) for name in kept)
    assert library == "packed" or any(name.endswith("@plt") for name in kept)
    [excerpts] = (work / "binaries").iterdir()
    assert excerpts.stat().st_size < path.stat().st_size / 100


@pytest.mark.parametrize("library, least_derived, least_guessed", [
    ("openmpi/lib/libmpi.so", 0.3, 0), ("openmpi/lib/libopen-pal.so", 0.3, 0), ("mpich/lib/libmpi.so", 0, 0.1)])
def test_names_from_a_stripped_copy_are_true_unless_marked(library, least_derived, least_guessed, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(ROOT / "bench")
    from names import measure

    score = measure(need(BUILD / "tests/name_addresses"), existing(CONDA / library))
    hidden = score.functions - score.exported
    assert score.wrong == []
    assert score.derived >= least_derived * hidden and score.guesses >= least_guessed * hidden
    assert score.right_guesses >= 0.7 * score.guesses
