"""What scripts/test-platforms checks under each kernel. It is slow, so its name keeps it out of the usual run."""

import os
import shutil
from pathlib import Path

import pytest

from guest import KERNELS, assert_no_storm, in_guest
from harness import AS_NOBODY, BUILD, OPENMPI, TESTS, collapse, flamegraph_pl, need, run
from recording import RATE

LAMMPS_MELT = Path("/usr/share/lammps/examples/melt/in.melt")
HARMLESSNESS = ["test_harmless.py", "test_runs_as_alone.py"]
# These take minutes to compile in an emulator, or use nothing of the kernel that the others do not.
# The last counts samples, so it needs a counted clock.
TOO_SLOW = "not (go_program or instrumented or sanitized or ucx or timers or get_the_ring)"

on_each_kernel = pytest.mark.parametrize("kernel", KERNELS)


def pytest_in_guest(kernel, file, *choice, shift="real"):
    settings = [f"MPISAMPLE_BUILD={BUILD}", "MPISAMPLE_TEST_REPEATS=1"]
    command = ["/usr/bin/python3", "-m", "pytest", "-qrs", "--color=no", "-p", "no:cacheprovider", *choice]
    output = in_guest(kernel, ["env", *settings, *command, TESTS / "system" / file], shift, seconds=3600)
    print(output)
    assert " passed" in output


@on_each_kernel
@pytest.mark.parametrize("engine", ["agent", "ring"])
def test_storm(build, kernel, engine):
    assert_no_storm(build("timer_storm.c"), kernel, engine, threads=1200)


@on_each_kernel
@pytest.mark.parametrize("file", HARMLESSNESS)
def test_harmlessness(kernel, file):
    pytest_in_guest(kernel, file, "-k", os.environ.get("MPISAMPLE_TEST_IN_GUEST", TOO_SLOW))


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
    job = ["mpisample", "--engine", engine, "sh", "-c", ': >started; exec "$0" computes 2', workloads]
    in_guest("6.1", ["sh", "-c", f'({lower}) & exec "$@"', "sh", *AS_NOBODY, *job], shift=3)
    profile = collapse()
    total = profile.count("workloads")
    # Each turn of the wrapper on the guest's one CPU lifts the throttle, so the ring loses less.
    assert profile.count("workloads", "[lost]") > (0.5 if engine == "agent" else 0.05) * total
    assert profile.count("workloads", "[kernel]") < profile.count("workloads", "[lost]") / 10
    assert total == pytest.approx(2 * RATE, rel=0.1)


@pytest.mark.parametrize("start", ["./narrow", "sh -c './narrow $0'", "--engine ring env ./narrow"])
def test_a_32_bit_program_does_not_make_the_kernel_warn(build, start):
    """Without randomisation its stack is at the top of its address space. A warning fails the guest."""
    shutil.copy(build("record/shows_start.c", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"), "narrow")
    in_guest("6.1", [*AS_NOBODY, "sh", "-c", f"setarch -R mpisample {start} compute"], shift=1)
    assert collapse().count("narrow", "[truncated: no user stack]") > 0.4 * RATE
