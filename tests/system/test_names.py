"""The names in a profile, for programs in three languages that are built in many ways."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import CONDA_MPICH, CONDA_OPENMPI, MPICH, OPENMPI, PROGRAMS, collapse, need, run
from recording import ENGINES

HOT = ["spin_[i]", "innermost_[i]"]
USER_STACKS = {("main", "a", function, *HOT) for function in ("kernel", "sum", "hook", "late")}


def profile_of(*command, options=()):
    run(["mpisample", *command])
    return collapse(*options)


def user_stacks(profile):
    """From main to the hot loop."""
    return {tuple(frames[frames.index("main"):frames.index(HOT[-1]) + 1])
            for frames, _ in profile.stacks if HOT[-1] in frames}


def frames_in(profile):
    return {frame for frames, _ in profile.stacks for frame in frames}


@pytest.mark.parametrize("flags", [
    "-pie", "-no-pie -fno-pie", "-fuse-ld=lld", "-fuse-ld=gold", "-Wl,--build-id=none", "-gz=zlib", "-gz=zlib-gnu",
    "-Wl,--compress-debug-sections=zstd", "-gsplit-dwarf", "-flto", "-static", "-static-pie"])
def test_every_way_to_build_gives_the_same_frames(build, flags):
    profile = profile_of(build("names.c", "-g", *flags.split()))
    assert user_stacks(profile) == USER_STACKS
    assert "names" not in profile.messages


def test_clang_gives_the_same_frames():
    run([need("clang"), "-O2", "-g", PROGRAMS / "names.c", "-o", "names"])
    assert user_stacks(profile_of("./names")) == USER_STACKS


def test_a_folder_with_spaces_and_other_letters(build):
    Path("mes données 计算").mkdir()
    assert user_stacks(profile_of(shutil.copy(build("names.c", "-g", "-pie"), "mes données 计算"))) == USER_STACKS


@pytest.mark.parametrize("version", ["-gdwarf-4", "-pie"])
def test_lines_and_no_inline(build, version):
    source = (PROGRAMS / "names.c").read_text().splitlines()
    hot, calling = (next(i for i, line in enumerate(source, 1) if mark in line) for mark in ("The hot", "The calling"))
    lines = profile_of(build("names.c", "-g", version), options=["--lines"]).text
    assert re.search(rf";spin[^;]*names\.c:{calling}\b[^;]*;innermost[^;]*names\.c:{hot}\b", lines)

    plain = collapse("--no-inline")
    assert "_[i]" not in plain.text and plain.count("main", "a", "kernel") > 0


def test_cxx_names_are_whole(build):
    frames = frames_in(profile_of(build("names_cxx.cpp", "-g", "-fopenmp")))
    assert frames >= {
        "grid::Stencil::operator()(int) const", "grid::smooth(double, int)", "grid::smooth(float)",
        "void grid::sweep<(Mode)1>()", "main::{lambda(int)#1}::operator()(int) const", "team(int)._omp_fn.0",
        "(anonymous namespace)::hidden(int)", "(anonymous namespace)::shift(int)_[i]",
        "(anonymous namespace)::shift((anonymous namespace)::Cell const&)_[i]",
        "(anonymous namespace)::Cell::relax(char const*, unsigned long) const_[i]"}
    assert any(re.search(r"hidden\(int\)::\{lambda\(long\).*\}::operator\(\)\(long\) const_\[i\]", f) for f in frames)


def test_fortran_module_procedures(build):
    frames = frames_in(profile_of(build("names_fortran.f90", "-g", "-fopenmp")))
    assert {frame.removesuffix("_[i]") for frame in frames} >= {"ocean::advect", "ocean::flux", "ocean::mix._omp_fn.0"}


def test_a_stripped_program_gets_derived_names_and_never_the_nearest_symbol(build):
    program = build("names.c", "-rdynamic")
    starts = {name: int(start, 16) for start, name in re.findall(r"(\w+) t (\w+)", run(["nm", program]).stdout)}
    run(["strip", program, "-o", "names"])
    profile = profile_of("./names")
    assert {frames[frames.index("a") + 1] for frames, _ in profile.stacks if "a" in frames[:-1]} >= {
        f"names+{starts['kernel']:#x}", f"sum? (names+{starts['sum']:#x})",
        f"component+0x8 (names+{starts['hook']:#x})", f"component+0x10? (names+{starts['late']:#x})"}


def test_libc_without_debug_symbols_names_memcpy(build):
    """Another build id keeps libc6-dbg out of it."""
    libc = Path("/usr/lib/x86_64-linux-gnu/libc.so.6")
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run(["readelf", "-n", libc]).stdout)[1])
    Path("libc.so.6").write_bytes(libc.read_bytes().replace(build_id, build_id[::-1]))
    copier = "a = bytearray(1 << 22); b = memoryview(bytes(a))\nfor _ in range(500): memoryview(a)[:] = b"
    profile = profile_of("env", f"LD_LIBRARY_PATH={Path.cwd()}", need("/usr/bin/python3"), "-c", copier)
    assert profile.count_if(lambda frames: frames[-1].startswith("memcpy (libc.so.6+0x")) > 0


def test_the_vdso_and_plt_stubs(build):
    frames = frames_in(profile_of(build("names_system.c", "-no-pie", "-fno-pie")))
    assert "labs@plt" in frames
    assert any(frame.startswith("__vdso_clock_gettime") for frame in frames)


def test_kernel_frames(build):
    with open("/proc/kallsyms") as symbols:
        if os.geteuid() != 0 or int(symbols.readline().split()[0], 16) == 0:
            pytest.skip("kernel symbols need root")
    profile = profile_of("--engine", "ring", build("names_system.c", "-no-pie", "-fno-pie"))
    assert profile.count("main", "vfs_read_[k]") > 0


@pytest.mark.parametrize("engine", ENGINES)
def test_an_address_that_is_reused_belongs_to_the_library_of_its_time(build, engine):
    libraries = [shutil.copy(build("names_plugin.c", "-shared", "-fPIC", f"-DNAME={name}"), f"./{name}.so")
                 for name in ("north", "south")]
    addresses = run(["mpisample", "--engine", engine, build("names_plugin.c"), *libraries, libraries[1]]).stdout.split()
    assert len(set(addresses)) == 1
    profile = collapse()
    assert 1.4 < profile.count("run (south.so)", "south") / profile.count("run (north.so)", "north") < 2.8


@pytest.mark.parametrize("mpi, most", [(OPENMPI, 0.10), (MPICH, 0.15), (CONDA_OPENMPI, 0.01), (CONDA_MPICH, 0.01)])
def test_few_samples_in_an_alltoall_end_in_a_bare_address(build, mpi, most):
    run([*mpi.mpirun(2), "mpisample", build("names_alltoall.c", mpi=mpi), 0.5])
    profile = collapse()

    def is_bare(frames):
        innermost = [frame for frame in frames if not frame.endswith("_[k]") and frame != "[kernel]"][-1]
        return "MPI_Alltoall" in frames and re.fullmatch(r"\S+\+0x\w+", innermost)

    assert profile.count("MPI_Alltoall") > 300
    assert profile.count_if(is_bare) <= most * profile.count("MPI_Alltoall")
