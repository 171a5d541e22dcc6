"""What scripts/test-platforms checks under each kernel. It is slow, so its name keeps it out of the usual run."""

import os
import shutil
from pathlib import Path

import pytest

from guest import KERNELS, assert_large_alltoall_has_its_system_time, assert_no_storm, in_guest
from harness import AS_NOBODY, BUILD, CONDA_MPICH, CONDA_OPENMPI, OPENMPI, TESTS, collapse, flamegraph_pl, need, run
from recording import RATE

LAMMPS_MELT = Path("/usr/share/lammps/examples/melt/in.melt")
# The files and the choice of tests for each kind of clock. On the real one a guest has two CPUs, but an interrupt takes
# longer than a period at 10,000 Hz, and the number of samples means little.
HARMLESSNESS = {1: (["test_harmless.py", "test_runs_as_alone.py"], "test_harmless or get_the_ring"),
                "real": (["test_runs_as_alone.py"], "not get_the_ring")}

on_each_kernel = pytest.mark.parametrize("kernel", KERNELS)


def pytest_command(shift, programs):
    files, usual_choice = HARMLESSNESS[shift]
    choice = os.environ.get("MPISAMPLE_TEST_IN_GUEST", usual_choice)
    settings = [f"MPISAMPLE_BUILD={BUILD}", f"MPISAMPLE_TEST_PROGRAMS={programs}", "MPISAMPLE_TEST_REPEATS=1", "CI=1"]
    return ["env", *settings, "/usr/bin/python3", "-m", "pytest", "-q", "--color=no", "--tb=short", "--durations=5",
            "-p", "no:cacheprovider", "-k", choice, *(TESTS / "system" / file for file in files)]


@pytest.fixture(scope="module")
def programs(area):
    """The programs of the tests of harmlessness. Running those here compiles them, which takes a guest minutes."""
    folder = area / "for-guests"
    folder.mkdir()
    for shift in HARMLESSNESS:
        run(pytest_command(shift, folder), status=None, timeout=3600)
    return folder


@on_each_kernel
@pytest.mark.parametrize("engine", ["agent", "ring"])
def test_storm(build, kernel, engine):
    assert_no_storm(build("timer_storm.c"), kernel, engine, threads=1200)


@pytest.mark.parametrize("engine", ["agent", "ring"])
def test_closing_many_events_leaves_no_timer_in_freed_memory(build, monkeypatch, engine):
    """This kernel lacks the mend that record/perf/open_event.hpp names. Here it checks its freed memory."""
    monkeypatch.setenv("GUEST_APPEND", "slub_debug=FZP,perf_event")
    assert_no_storm(build("timer_storm.c"), "6.17", engine, threads=400)


@on_each_kernel
@pytest.mark.parametrize("shift", HARMLESSNESS, ids=["counted", "real"])
def test_harmlessness(programs, kernel, shift):
    output = in_guest(kernel, pytest_command(shift, programs), shift, seconds=3600, sleep="on")
    print(output)
    assert " passed" in output


@pytest.mark.parametrize("mpi,engine,seconds", [
    (OPENMPI, "agent", 6), (OPENMPI, "ring", 6), (CONDA_OPENMPI, "agent", 12), (CONDA_MPICH, "agent", 6)])
def test_a_large_alltoall_has_its_system_time(build, mpi, engine, seconds):
    """The usual run has Debian's MPICH. These take up to 3.5 s of a guest's time to start, so they run for longer."""
    assert_large_alltoall_has_its_system_time(build, mpi, engine, seconds)


def is_broken(frames):
    return frames[1] == "[kernel]" or any(frame.startswith(("[lost", "[truncated")) for frame in frames)


@on_each_kernel
def test_main_job(kernel):
    if not LAMMPS_MELT.exists():
        pytest.skip("lammps-examples is not installed")
    shutil.copy(LAMMPS_MELT, "in.melt")
    job = [*OPENMPI.mpirun(2), "mpisample", need("lmp"), "-in", "in.melt", "-log", "none"]
    output = in_guest(kernel, [*AS_NOBODY, *job], shift=0, seconds=1800)
    assert "on 2 procs" in output and "CPU timers" not in output

    profile = collapse()
    assert "PairLJCut::compute" in run(flamegraph_pl(), stdin_text=profile.text).stdout
    broken = profile.count_if(is_broken)
    print(f"{1 - broken / profile.total:.2%} of {profile.total} samples have a whole stack")
    assert broken <= 0.005 * profile.total


@pytest.mark.parametrize("engine", ["agent", "ring"])
def test_what_a_throttled_event_misses_is_lost(build, engine):
    workloads = build("record/workloads.c")
    # The kernel lowers this limit by itself when interrupts are slow.
    lower = 'until [ -e started ]; do sleep 0.1; done; echo 250 >/proc/sys/kernel/perf_event_max_sample_rate'
    job = ["mpisample", "-F", RATE, "--engine", engine, "sh", "-c", ': >started; exec "$0" computes 2', workloads]
    in_guest("6.1", ["sh", "-c", f'({lower}) & exec "$@"', "sh", *AS_NOBODY, *job], shift=3)
    profile = collapse()
    total = profile.count("workloads")
    # Each turn of the wrapper on the guest's one CPU lifts the throttle, so the ring loses less.
    assert profile.count("workloads", "[lost]") > (0.5 if engine == "agent" else 0.05) * total
    assert profile.count("workloads", "[kernel]") < profile.count("workloads", "[lost]") / 10
    assert total == pytest.approx(2 * RATE, rel=0.1)


@pytest.mark.parametrize("start", ["./narrow", "sh -c './narrow $0'", "--engine ring env ./narrow", "./script"])
def test_a_32_bit_program_does_not_make_the_kernel_warn(build, start):
    """Without randomisation its stack is at the top of its address space. A warning fails the guest."""
    shutil.copy(build("record/shows_start.c", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"), "narrow")
    Path("script").write_text("#!./narrow compute\n")
    Path("script").chmod(0o755)
    in_guest("6.1", [*AS_NOBODY, "sh", "-c", f"setarch -R mpisample {start} compute"], shift=1)
    assert collapse().count("narrow", "[truncated: no user stack]") > 0.4 * RATE
