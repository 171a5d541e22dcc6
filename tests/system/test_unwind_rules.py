"""Stacks through code whose unwind rules are missing, or are not where the loader would look."""

import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import PROGRAMS, collapse, run
from recording import ENGINES, in_order, record, whole_share

OPENBLAS = Path(os.environ.get("MPISAMPLE_TEST_OPENBLAS", "/var/tmp/mpisample-openblas"))
HAS_AVX512 = "avx512vl" in Path("/proc/cpuinfo").read_text()
CORES = ["Prescott", "Nehalem", "Sandybridge", "Haswell"] + ["SkylakeX"] * HAS_AVX512


def assert_called_from(profile, function, *callers):
    total = profile.count(function)
    assert total > 0 and profile.count_if(in_order("_start", *callers, function)) == total, profile.text


@pytest.mark.parametrize("engine", ENGINES)
def test_assembly_has_its_callers_or_a_mark(build, engine):
    _, profile = record("--engine", engine, build("rules/kernels.c", PROGRAMS / "rules/kernels.S"))
    # The ring's copy ends at a page that was never touched, as most of the frame of sp_in_register is.
    for kernel in ["pushes", "sp_on_stack", "local_call", "computed_jump"] + ["sp_in_register"] * (engine == "agent"):
        assert_called_from(profile, kernel, "main", f"call_{kernel}")
    assert profile.count("[truncated: no unwind info]", "two_depths") > 0.9 * profile.count("two_depths")
    assert_called_from(collapse("--time", "wall"), "naps", "main")


@pytest.mark.parametrize("engine, core", [*(("agent", core) for core in CORES),
                                          ("ring", "Nehalem")])
def test_openblas_kernels_have_their_callers(build, engine, core):
    library = next(OPENBLAS.glob("usr/lib/*/*/libopenblas.so.0"), None) or pytest.skip("OpenBLAS is not unpacked")
    program = build("rules/dgemm.c", library, f"-Wl,-rpath,{library.parent}")
    _, profile = record("--engine", engine, program, env={"OPENBLAS_CORETYPE": core, "OPENBLAS_NUM_THREADS": "1"})
    assert_called_from(profile, f"dgemm_kernel_{core.upper()}", "main", "multiply", "dgemm_")
    assert engine == "ring" or whole_share(profile) >= 0.995, profile.text


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("flags", ["-g -fno-asynchronous-unwind-tables", "-Wl,--no-eh-frame-hdr"])
def test_rules_are_found_outside_the_loaded_index(build, engine, flags):
    _, profile = record("--engine", engine, build("rules/nested.c", *flags.split()))
    assert_called_from(profile, "inner", "main", "outer")


@pytest.mark.parametrize("compression", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_rules_are_found(build, compression):
    program = build("rules/nested.c", "-g", "-fno-asynchronous-unwind-tables", "-DMANY_FUNCTIONS")
    run(["objcopy", f"--compress-debug-sections={compression}", program, "nested"])
    assert re.search(r"\.zdebug_frame|\.debug_frame .* C ", run(["readelf", "-SW", "nested"]).stdout)
    assert_called_from(record("./nested")[1], "inner", "main", "outer")


@pytest.mark.parametrize("link", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_rules_are_taken_from_the_debug_file_of_the_same_build_only(build, link):
    flags = ["-g", "-fno-asynchronous-unwind-tables", link]
    program = build("rules/nested.c", *flags)
    run(["objcopy", "--only-keep-debug", program, "nested.debug"])
    run(["objcopy", "--strip-debug", "--add-gnu-debuglink=nested.debug", program, "nested"])
    run(["mpisample", "-o", "same", "./nested"])
    assert_called_from(collapse("same"), "inner", "main", "outer")

    run(["objcopy", "--only-keep-debug", build("rules/nested.c", *flags, "-DMANY_FUNCTIONS"), "nested.debug"])
    run(["mpisample", "-o", "other", "./nested"])
    profile = collapse("other")
    assert profile.count("[truncated: no unwind info]", "inner") == profile.count("inner") > 0


@pytest.mark.parametrize("damage", ["unsorted", "empty"])
def test_rules_are_found_despite_a_useless_index(build, damage):
    program = Path(shutil.copy(build("rules/nested.c"), "nested")).resolve()
    sections = run(["readelf", "-SW", program]).stdout
    start = int(re.search(r"\.eh_frame_hdr +\w+ +\w+ (\w+)", sections)[1], 16) + 8
    image = bytearray(program.read_bytes())
    count, = struct.unpack_from("I", image, start)
    entries = struct.unpack_from(f"{count}Q", image, start + 4)
    struct.pack_into(f"I{count}Q", image, start, count if damage == "unsorted" else 0, *reversed(entries))
    program.write_bytes(image)
    assert_called_from(record(program)[1], "inner", "main", "outer")
