"""Different functions are never added together, and a function that has left the stack is put back."""

import re
import shutil
from pathlib import Path

import pytest
from pytest import approx

from harness import PROGRAMS, collapse, need, run
from recording import ENGINES
from reporting import report_json


def hottest(count):
    return report_json("summary")["functions"][:count]


@pytest.mark.parametrize("flags", [["-g"], []], ids=["with -g", "without"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_static_functions_and_regions_of_one_name(compiler, flags):
    start = [need(compiler), "-O2", "-fopenmp", *flags, PROGRAMS / "namesakes.c"]
    run([*start, "-DSECOND", "-c", "-o", "second.o"])
    run([*start, "second.o", "-o", "namesakes"])
    run(["mpisample", "-F", 999, "./namesakes"])
    functions = hottest(4)
    assert [function["mean_s"] for function in functions] == approx([0.4, 0.3, 0.2, 0.1], abs=0.04)
    mark = r"namesakes\.c:\d+" if flags else r"namesakes\+0x\w+"
    assert all(re.fullmatch(rf"pack \({mark}\)", function["name"]) for function in functions[1::2])


def write_twins():
    """Two files with a static function `pack`, and a program that runs the first only if it has an argument."""
    for part in "ab":
        Path(part).mkdir()
        Path(part, "util.c").write_text(
            "#ifndef PACK\n#define PACK __attribute__((noinline)) static\n#endif\n"
            f"PACK void pack(void) {{ for (volatile long i = 0; i < 10{ord(part)}0000; i += 1) {{}} }}\n"
            f"void run_{part}(void) {{ for (int i = 0; i < 10; ++i) pack(); }}\n")
    Path("main.c").write_text("void run_a(void), run_b(void);\n"
                              "int main(int count, char** words) { if (count > 1) run_a(); run_b(); }\n")
    return ["main.c", "a/util.c", "b/util.c", "-o", "twins"]


def names_of_pack():
    return {frame for frames, _ in collapse().stacks for frame in frames if frame.startswith("pack")}


def test_a_name_does_not_depend_on_whether_its_namesake_has_samples():
    """Or else shards, and the two sides of a diff, would name one function differently."""
    run([need("gcc"), "-O1", "-g", *write_twins()])
    run(["mpisample", "./twins"])
    assert names_of_pack() == {"pack (b/util.c)"}


def test_traced_functions_of_one_name():
    run([need("gcc"), "-O1", "-g", *write_twins()])
    run(["mpisample", "--trace", "pack", "./twins", "both"])
    calls = {function["name"]: function["calls"] for function in report_json("calls")["functions"]}
    assert calls == {"pack (a/util.c)": 10, "pack (b/util.c)": 10}


def test_static_functions_that_the_linker_has_inlined():
    run([need("clang"), "-O2", "-g", "-flto", "-DPACK=static", *write_twins()])
    run(["mpisample", "./twins", "both"])
    assert names_of_pack() == {"pack (a/util.c)_[i]", "pack (b/util.c)_[i]"}


def test_libraries_of_one_name():
    write_twins()
    for part in "ab":
        run([need("gcc"), "-O1", "-DPACK=", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-fno-inline", f"{part}/util.c",
             "-o", f"{part}/plug.so"])
    run(["gcc", "main.c", "a/plug.so", "b/plug.so", "-o", "twins"])
    run(["mpisample", "./twins", "both"])
    assert names_of_pack() == {"pack (a/plug.so)", "pack (b/plug.so)"}


def test_python_files_of_one_name():
    for package, rounds in (("ocean", 6000000), ("ice", 2000000)):
        Path("models", package).mkdir(parents=True)
        Path("models", package, "core.py").write_text(f"def step():\n    for _ in range({rounds}):\n        pass\n")
    Path("job.py").write_text("import models.ocean.core, models.ice.core\n"
                              "models.ocean.core.step()\nmodels.ice.core.step()\n")
    run(["mpisample", "-F", 999, "/usr/bin/python3", "job.py"])
    profile = collapse()
    assert profile.count("py::<module>:job.py", "py::step:ocean/core.py") > profile.count("py::step:ice/core.py") > 0


@pytest.mark.parametrize("engine", ENGINES)
def test_a_caller_that_ends_in_a_jump_is_put_back_also_after_a_rebuild(build, engine):
    shutil.copy(build("tail_calls.c", "-foptimize-sibling-calls"), "program")
    run(["mpisample", "-F", 999, "--engine", engine, "./program"])
    Path("program").unlink()
    profile = collapse()
    callers = {frames[frames.index("kernel") - 1] for frames, _ in profile.stacks if "kernel" in frames}
    assert callers == {"ocean_[t]", "ice_[t]", "main"}
    assert profile.count("main", "ocean_[t]", "kernel") == approx(2 * profile.count("main", "ice_[t]"), rel=0.2)


def test_an_inlined_destructor_does_not_pass_exceptions_on():
    run([need("g++"), "-O2", "-g", PROGRAMS / "rethrows.cpp", "-o", "rethrows"])
    run(["mpisample", "-F", 999, "./rethrows"])
    callers = {frames[frames.index("_Unwind_Resume") - 1] for frames, _ in collapse().stacks
               if "_Unwind_Resume" in frames}
    # As it ends, _Unwind_Resume overwrites its own return address.
    assert {caller.removesuffix("_[t]") for caller in callers} == {"(anonymous namespace)::locate(int)"}


def test_stripped_fortran_has_its_files_and_main_but_no_guesses():
    Path("solver.f90").write_text("subroutine relax(x)\n real, volatile :: x\n do i = 1, 100000000\n  x = x + 1\n"
                                  " end do\n write(*, *) 'gradient_step', x\nend subroutine\n")
    Path("driver.f90").write_text("program driver\n x = 0\n call relax(x)\nend program\n")
    run([need("gfortran"), "-O1", "-s", "solver.f90", "driver.f90", "-o", "solver"])
    run(["mpisample", "./solver"])
    frames, _ = max(collapse().stacks, key=lambda stack: stack[1])
    assert frames[1] == "_start" and "main" in frames and not [frame for frame in frames if "?" in frame]
    assert re.fullmatch(r"in solver\.f90 \(solver\+0x\w+\)", frames[-1])
