"""Runs share what they keep of binaries, keep little of huge ones, and have their names whatever happens to others."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import MPICH, OPENMPI, TESTS, collapse, run, start
from recording import wait_until

SAME_BUILD_ID = "-Wl,--build-id=0x0123456789abcdef"
COPY = "binaries/0123456789abcdef.elf"


def has_names(profile, kernel="kernel"):
    return profile.count("main", "a", kernel, "spin_[i]") > 0


def record(name, *command, before=(), **options):
    return run([*before, "mpisample", "--run-name", name, *command], **options)


def copy_in(name):
    return Path("mpisample.data", name, COPY)


def kept_bytes(pattern="*"):
    return sum(path.stat().st_size for path in Path("mpisample.data").glob(f"*/binaries/{pattern}"))


@pytest.fixture
def app(build):
    return shutil.copy(build("names.c", "-g", SAME_BUILD_ID), "./app")


def test_runs_share_their_copies_and_each_outlives_the_others(app):
    for name in ("first", "second", "third"):
        record(name, app)
    assert copy_in("third").stat().st_nlink == 3
    os.unlink(app)
    shutil.rmtree("mpisample.data/first")
    shutil.move("mpisample.data/second", "moved")
    shutil.copytree("mpisample.data/third", "copied")
    shutil.rmtree("mpisample.data")
    assert has_names(collapse("moved")) and has_names(collapse("copied"))


def test_another_build_with_the_same_id_is_not_shared(app, build):
    record("first", app)
    record("renamed", shutil.copy(build("names.c", "-g", SAME_BUILD_ID, "-DKERNEL=colony"), app))
    os.unlink(app)
    assert has_names(collapse("--run", "first")) and has_names(collapse("--run", "renamed"), "colony")


def test_a_copy_that_is_cut_or_closed_to_readers_is_not_shared(app):
    record("private", app, umask=0o077)
    record("cut", app, umask=0o022)
    os.truncate(copy_in("cut"), copy_in("cut").stat().st_size // 2)
    record("last", app, umask=0o022)
    os.unlink(app)
    assert copy_in("last").stat().st_nlink == 1 and has_names(collapse("--run", "last"))


def test_without_hard_links_each_run_has_its_own_copy(app, build):
    without_links = {"LD_PRELOAD": str(build("record/no_hard_links.c", "-shared", "-fPIC"))}
    record("first", app)
    assert "cannot" not in record("second", app, env=without_links).stderr
    os.unlink(app)
    assert copy_in("second").stat().st_nlink == 1 and has_names(collapse("--run", "second"))


def test_jobs_that_race_are_all_whole(app):
    names = ["a", "b", "c"]
    jobs = [start([*MPICH.mpirun(3), "mpisample", "--run-name", name, app]) for name in names]
    for job in jobs:
        assert "cannot" not in job.communicate(timeout=120)[1] and job.returncode == 0
    os.unlink(app)
    assert not list(Path().rglob("*.link"))
    for name in names:
        assert has_names(collapse("--run", name))
        shutil.rmtree(f"mpisample.data/{name}")


def test_a_run_of_an_earlier_version_has_its_names():
    assert has_names(collapse(TESTS / "data/run-with-binaries"))


@pytest.fixture
def huge(build):
    """huge(FLAG..., folder=".") puts the library there, and gives the command that runs in it."""
    def install(*flags, folder="."):
        Path(folder).mkdir(exist_ok=True)
        library = Path(folder, "libhuge.so").absolute()
        library.unlink(missing_ok=True)
        shutil.copy(build("huge_library.c", "-DLIBRARY", "-shared", "-fPIC", *flags), library)
        return [build("huge_library.c"), library]
    return install


@pytest.mark.parametrize("build_id", ["-Wl,--build-id=none", SAME_BUILD_ID])
def test_little_is_kept_of_a_huge_library_and_its_names_survive_a_rebuild(huge, build_id):
    run([*OPENMPI.mpirun(2), "mpisample", *huge(build_id)])
    before = collapse()
    assert before.count("work", "early") > 0 and before.count("work", "late") > 0 and kept_bytes() < 1 << 20
    huge(build_id, "-DLATE=tard")
    assert collapse().text == before.text
    os.unlink("libhuge.so")
    assert collapse().text == before.text


def test_traced_and_unpatched_functions_of_a_huge_library_keep_their_names(huge):
    run(["mpisample", "--trace", "early", "--trace", "abab*b2777?", *huge()])
    reports = [["mpisample-report", "calls"], ["mpisample-report", "calls", "--unpatched", "--json"]]
    before = [run(report).stdout for report in reports]
    assert "early" in before[0] and "abab27771" in before[1]
    os.unlink("libhuge.so")
    assert [run(report).stdout for report in reports] == before


def test_a_killed_run_has_the_names_of_a_huge_library(huge):
    job = start(["mpisample", *huge(), "stays"])

    def has_kept_late():
        """Without the library, only what was kept can give the name."""
        return ";late" in run(["mpisample-collapse"], status=None).stdout

    try:
        wait_until(lambda: kept_bytes("*.excerpts") > 0)
        os.unlink("libhuge.so")
        wait_until(has_kept_late)
    finally:
        os.killpg(job.pid, signal.SIGKILL)
        job.communicate()
    profile = collapse()
    assert profile.count("work", "early") > 0 and profile.count("work", "late") > 0 and "incomplete" in profile.messages


def test_a_large_job_makes_one_copy_of_a_huge_library(huge):
    run(["mpisample", *huge()], env={"PMI_RANK": "0", "PMI_SIZE": "1000"})
    os.unlink("libhuge.so")
    assert kept_bytes("*.excerpts") == 0 and collapse().count("work", "late") > 0


def test_excerpts_stay_within_the_limit(huge):
    result = run(["mpisample", "--keep-binaries", "10K", *huge()])
    assert kept_bytes() <= 10 << 10 and "raise --keep-binaries" in result.stderr
    assert collapse().count("work", "late") > 0


def test_huge_debug_information_is_kept_of_the_users_own_build(huge):
    run(["mpisample", *huge("-g", "-DDEBUG_BYTES=9000000")])
    os.unlink("libhuge.so")
    assert collapse().count("work", "late", "spin_[i]") > 0


def test_huge_debug_information_is_left_in_an_installed_library(huge):
    run(["mpisample", *huge("-g", "-DDEBUG_BYTES=9000000", folder="site-packages")])
    present = collapse()
    assert kept_bytes() < 1 << 20 and present.count("late", "spin_[i]") > 0 and "no inlined" not in present.messages
    shutil.move("site-packages", "elsewhere")
    gone = collapse()
    assert gone.count("work", "late") > 0 and "no inlined frames or lines for" in gone.messages
    assert collapse("--debug-dir", "elsewhere").text == present.text
