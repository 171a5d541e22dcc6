"""Split DWARF gives its inlined frames, or a message names the missing file."""

import os
from pathlib import Path

import pytest

from harness import PROGRAMS, collapse, need, run

UNITS = ["split_main", "split_kernel"]
FRAMES = ["main", "repeat_[i]", "outer", "middle_[i]", "inner_[i]"]


def compile_units(compiler, *flags):
    run([need(compiler), "-O2", "-g", "-gsplit-dwarf", *flags, "-c", *(PROGRAMS / f"{unit}.c" for unit in UNITS)])


def record(command):
    compiler, *flags = command.replace("$PWD", os.getcwd()).split()
    compile_units(compiler, *flags)
    Path("bin").mkdir()
    run([compiler, *(f"{unit}.o" for unit in UNITS), "-o", "bin/split"])
    run(["mpisample", "-o", "run", "bin/split"])
    return Path("run").resolve()


def assert_inlined(*arguments):
    profile = collapse(*arguments, cwd="/")
    assert profile.count_if(lambda frames: frames[-5:] == FRAMES) > 0.8 * profile.count("outer") > 0
    assert "split debug file" not in profile.messages


def remove_split_files():
    for path in Path().glob("*.dwo"):
        path.unlink()


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-4 -ffile-prefix-map=$PWD=.", "gcc -gdwarf-5 -ffile-prefix-map=$PWD=.", "gcc -gz -ffunction-sections",
    "gcc -gdwarf64", "clang -gdwarf-4", "clang -gdwarf-5 -fdebug-compilation-dir=.", "clang -gsplit-dwarf=single",
    "clang -gdwarf-4 -gsplit-dwarf=single -ffunction-sections"])
def test_files_of_each_unit(command):
    folder = record(command)
    assert_inlined(folder)
    line = (PROGRAMS / "split_kernel.c").read_text().split("/* the call */")[0].count("\n") + 1
    assert collapse(folder, "--lines").count(f"outer (split_kernel.c:{line})") > 0


@pytest.mark.parametrize("command, packer", [
    ("gcc -gdwarf-4", "dwp"), ("clang -gdwarf-4", "llvm-dwp"), ("clang -gdwarf-5", "llvm-dwp")])
def test_a_package(command, packer):
    folder = record(command)
    run([need(packer), *(f"{unit}.dwo" for unit in UNITS), "-o", "bin/split.dwp"])
    remove_split_files()
    assert_inlined(folder)


@pytest.mark.parametrize("version", [4, 5])
def test_a_skeleton_with_inlined_calls_needs_no_file(version):
    folder = record(f"clang -gdwarf-{version} -fsplit-dwarf-inlining")
    assert_inlined(folder)
    remove_split_files()
    assert_inlined(folder)


def test_a_file_that_is_missing_or_of_another_build_is_named():
    folder = record("gcc")
    Path("moved").mkdir()
    Path("split_kernel.dwo").rename("moved/split_kernel.dwo")
    assert "split debug file split_kernel.dwo cannot be read" in collapse(folder).messages
    compile_units("gcc", "-Dinner=other")
    profile = collapse(folder)
    assert "split_kernel.dwo" in profile.messages and "other" not in profile.text
    assert_inlined(folder, "--debug-dir", Path("moved").resolve())
