"""The portable package, unpacked outside the checkout, on systems older and newer than the one that made it."""

import json
import os
import shutil
from pathlib import Path

import pytest

from guest import in_guest
from harness import AS_NOBODY, OLD_SYSROOT, PROGRAMS, ROOT, TESTS, collapse, flamegraph_pl, need, run

DEBIAN = {11: "bullseye", 13: "trixie"}
MPIRUN = "mpirun -n 2 --oversubscribe"


@pytest.fixture(scope="module")
def package(area):
    """Unpacked by user nobody. MPISAMPLE_TEST_PACKAGE names a tarball to test, in place of a new one."""
    tarball = os.environ.get("MPISAMPLE_TEST_PACKAGE")
    tarball = ROOT / (tarball or run([ROOT / "scripts/package"], timeout=7200).stdout.splitlines()[-1])
    home = area / "home"
    home.mkdir()
    shutil.chown(home, "nobody")
    with open(tarball, "rb") as file:
        run([*AS_NOBODY, "tar", "xz"], cwd=home, stdin=file)
    return next(home.iterdir())


@pytest.fixture(autouse=True)
def only_the_package(package, monkeypatch):
    monkeypatch.setenv("PATH", f"{package}/bin:/usr/sbin:/usr/bin:/sbin:/bin")


def in_debian(release):
    """What to put before a command. The first use makes the tree, which a guest could not."""
    need("mmdebstrap")
    words = [TESTS / "with-debian", DEBIAN[release]]
    assert run([*words, "cat", "/etc/debian_version"], timeout=3600).stdout.startswith(f"{release}.")
    return words


def as_nobody(script):
    return [*AS_NOBODY, "sh", "-ec", script]


def calls(run_folder):
    return {row["name"]: row["calls"] for row in json.loads(Path(f"{run_folder}.json").read_text())["functions"]}


def assert_whole(profile, *frames):
    print(f"{profile.total} samples, {profile.count(*frames)} in {frames}, {profile.truncated()} truncated")
    assert profile.count(*frames) > 100 and profile.truncated() <= 0.005 * profile.total


@pytest.mark.parametrize("release,kernel", [(11, "5.10"), (13, None)])
def test_main_job(release, kernel):
    debian = in_debian(release)
    run([*debian, "mpicc", "-O2", PROGRAMS / "names_alltoall.c", "-o", "alltoall"])
    job = [*debian, *as_nobody(f"""{MPIRUN} mpisample --engine agent ./alltoall 1
                                   mpisample-collapse >there.folded
                                   mpisample-report""")]
    output = in_guest(kernel, job, shift=0, seconds=1800) if kernel else run(job).stdout
    assert "MPI_Alltoall" in output and not (kernel and "CPU timers" in output)
    profile = collapse()
    assert_whole(profile, "main", "MPI_Alltoall")
    assert profile.count("[kernel]") > 0
    assert "MPI_Alltoall" in run([*flamegraph_pl(), "there.folded"]).stdout


@pytest.mark.parametrize("release", DEBIAN)
def test_every_feature(release):
    debian = in_debian(release)
    run([*debian, "mpicc", "-O2", "-g", "-gz", PROGRAMS / "names_alltoall.c", "-o", "alltoall"])
    run([*debian, *as_nobody(f"""
        {MPIRUN} mpisample -o traced --trace main --trace-mpi ./alltoall 0
        {MPIRUN} mpisample ./alltoall 0.3
        mpisample-report calls --json traced >traced.json
        mpisample-collapse --lines >lines.folded
        mpisample-report html -o page.html
        for format in otf2 perfetto; do mpisample-report export --format $format -o $format traced; done
        for format in pprof speedscope; do mpisample-report export --format $format -o $format; done""")], timeout=600)
    assert calls("traced").items() >= {"main": 2, "MPI_Alltoall": 40}.items()
    assert "names_alltoall.c:" in Path("lines.folded").read_text()
    assert "MPI_Alltoall" in run([need("otf2-print"), *Path("otf2").glob("*.otf2")]).stdout
    assert "MPI_Alltoall" in run(["gzip", "-dc", "pprof"]).stdout
    assert "MPI_Alltoall" in Path("speedscope").read_text()


@pytest.mark.parametrize("release", DEBIAN)
def test_harmlessness(package, release):
    """The trees lack the compilers and runtimes of some of these tests, which are then skipped."""
    tests = [TESTS / "system" / f"test_{name}.py" for name in ("harmless", "runs_as_alone", "transparency")]
    result = run([*in_debian(release), "python3", "-m", "pytest", "-qrs", "-p", "no:cacheprovider", "--tb=short",
                  "-k", "not 32_bits", *tests],
                 env={"MPISAMPLE_BUILD": str(package), "MPISAMPLE_TEST_REPEATS": "1", "CI": ""}, timeout=3600)
    print(result.stdout)
    assert " passed" in result.stdout


def compile_for_old_glibc(source, *flags):
    need(OLD_SYSROOT / "lib64/ld-linux-x86-64.so.2")
    run(["gcc", "-O2", f"--sysroot={OLD_SYSROOT}", f"-B{OLD_SYSROOT}/usr/lib64", f"-L{OLD_SYSROOT}/usr/lib64",
         PROGRAMS / "record" / source, "-o", Path(source).stem, *flags])


@pytest.fixture
def on_old_glibc(package):
    """Makes the current folder a system with glibc 2.17, a static shell and the package. Runs a script there."""
    need(OLD_SYSROOT / "lib64/ld-linux-x86-64.so.2")
    for folder in ("bin", "dev", "lib64", "package", "proc"):
        Path(folder).mkdir()
    shutil.copy(need("busybox"), "bin/sh")
    enter = """mount --bind "$0/lib64" lib64; mount --bind "$1" package
               mount --rbind /dev dev; mount --rbind /proc proc
               PATH=/package/bin exec /usr/sbin/chroot --userspec=65534:65534 . /bin/sh -ec "$2" """
    return lambda script: run(["unshare", "--mount", "sh", "-ec", enter, OLD_SYSROOT, package, script]).stdout


def test_the_agent_and_the_commands_run_on_glibc_2_17(on_old_glibc):
    compile_for_old_glibc("shows_start.c")
    output = on_old_glibc("""/lib64/libc.so.6
                             mpisample --engine agent ./shows_start compute
                             mpisample -o traced --trace main ./shows_start
                             mpisample-report calls --json traced >traced.json
                             mpisample-collapse""")
    assert "version 2.17" in output and "__libc_start_main;main" in output
    assert_whole(collapse(), "__libc_start_main", "main")
    assert calls("traced") == {"main": 1}


@pytest.mark.parametrize("way", ["names", "spawn", "children"])
def test_glibc_2_17_behaves_as_it_does_alone(on_old_glibc, way):
    compile_for_old_glibc("libc_versions.c", "-ldl")
    alone = on_old_glibc(f"./libc_versions {way}")
    assert "posix_spawn" in alone and on_old_glibc(f"mpisample --engine agent ./libc_versions {way}") == alone


def test_a_program_that_brings_the_loader_of_glibc_2_17_gets_the_ring():
    compile_for_old_glibc("shows_start.c", f"-Wl,--dynamic-linker={OLD_SYSROOT}/lib64/ld-linux-x86-64.so.2",
                          f"-Wl,-rpath,{OLD_SYSROOT}/lib64")
    assert "pages of" in in_guest("5.10", [*AS_NOBODY, "mpisample", "./shows_start", "compute"], shift=0)
    assert_whole(collapse(), "__libc_start_main", "main")
