"""The source builds without a warning under the oldest and the newest compilers and fmt, and what comes out works."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import ROOT, Profile, need, run

NEWEST = Path(os.environ.get("MPISAMPLE_TEST_NEWEST", "/var/tmp/mpisample-newest"))
NEWEST_GCC = NEWEST / "gxx_impl_linux-64/bin/x86_64-conda-linux-gnu"
LIBRARIES = "/usr/lib/x86_64-linux-gnu"
JOBS = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count()))

UNITY = ["-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0"]
NEWEST_FMT = [f"-Dfmt_DIR={NEWEST}/fmt/lib/cmake/fmt"]
# conda-forge's compiler does not know where Debian keeps things.
ON_DEBIAN = f"--sysroot=/ -B{LIBRARIES} -idirafter /usr/include/x86_64-linux-gnu -Wl,-rpath-link,{LIBRARIES}"
BUILDS = {
    "gcc_11": ("gcc-11", "g++-11", "", []),
    "newest_gcc_and_fmt": (f"{NEWEST_GCC}-gcc", f"{NEWEST_GCC}-g++", ON_DEBIAN,
                           [*NEWEST_FMT, "-DCMAKE_LIBRARY_ARCHITECTURE=x86_64-linux-gnu"]),
    "clang": ("clang-22", "clang++-22", "", []),
}


@pytest.mark.parametrize("name", BUILDS)
def test_build(build, name):
    c_compiler, cxx_compiler, flags, options = BUILDS[name]
    folder = ROOT / f"build-{name}"
    tools = {"CC": need(c_compiler), "CXX": need(cxx_compiler), "CFLAGS": flags, "CXXFLAGS": flags}
    # Only the agent is optimised, as it always is.
    run(["cmake", "-S", ROOT, "-B", folder, "-DCMAKE_BUILD_TYPE=None", "-DMPISAMPLE_WERROR=ON", *UNITY, *options],
        env=tools)
    run(["cmake", "--build", folder, "-j", JOBS, "--target", "mpisample", "mpisample-collapse", "mpisample-report"],
        timeout=7200)

    run([folder / "bin/mpisample", "--engine", "agent", "--trace", "main", build("record/shows_start.c"), "compute"])
    assert Profile(run([folder / "bin/mpisample-collapse"])).count("_start", "main") > 100
    assert "main" in run([folder / "bin/mpisample-report", "calls"]).stdout


def test_unit_tests_under_sanitizers():
    run([ROOT / "scripts/test-sanitized"], timeout=7200)


def test_each_file_compiles_without_unity():
    """The scripts use a unity build, in which a file can lean on what its neighbours include."""
    run(["cmake", "-S", ROOT, "-B", ".", "-DMPISAMPLE_WERROR=ON", *NEWEST_FMT],
        env={"CC": need("clang-22"), "CXX": need("clang++-22")})
    entries = {entry["file"]: entry for entry in json.loads(Path("compile_commands.json").read_text())}
    sources = [entry for name, entry in entries.items() if name.endswith(".cpp")]

    def complaints(entry):
        command = entry["command"].replace(" -c ", " -fsyntax-only ")
        return run(["sh", "-c", command], None, 600, cwd=entry["directory"]).stderr

    with ThreadPoolExecutor(JOBS) as pool:
        errors = "".join(pool.map(complaints, sources))
    print(f"{len(sources)} files")
    assert len(sources) > 100 and not errors, errors
