"""What scripts/test-platforms checks under each kernel. It is slow, so its name keeps it out of the usual run."""

import os
import shutil
from pathlib import Path

import pytest

from guest import KERNELS, assert_no_storm, in_guest
from harness import AS_NOBODY, BUILD, OPENMPI, TESTS, collapse, flamegraph_pl, need, run

LAMMPS_MELT = Path("/usr/share/lammps/examples/melt/in.melt")
HARMLESSNESS = ["test_harmless.py", "test_runs_as_alone.py"]
# These take minutes to compile in an emulator, or use nothing of the kernel that the others do not.
TOO_SLOW = "not (go_program or instrumented or sanitized or ucx or timers)"

pytestmark = pytest.mark.parametrize("kernel", KERNELS)


@pytest.mark.parametrize("engine", ["agent", "ring"])
def test_storm(build, kernel, engine):
    assert_no_storm(build("timer_storm.c"), kernel, engine, threads=1200)


@pytest.mark.parametrize("tests", HARMLESSNESS)
def test_harmlessness(kernel, tests):
    settings = [f"MPISAMPLE_BUILD={BUILD}", "MPISAMPLE_TEST_REPEATS=1"]
    chosen = os.environ.get("MPISAMPLE_TEST_IN_GUEST", TOO_SLOW)
    pytest_command = ["/usr/bin/python3", "-m", "pytest", "-qrs", "--color=no", "-p", "no:cacheprovider", "-k", chosen]
    output = in_guest(kernel, ["env", *settings, *pytest_command, TESTS / "system" / tests], seconds=1800)
    print(output)
    assert " passed" in output


def is_broken(frames):
    return frames[1] == "[kernel]" or any(frame.startswith(("[lost", "[truncated")) for frame in frames)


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
