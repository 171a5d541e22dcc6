"""Runs commands under other kernels, in emulated machines, where a fault of the kernel's ends only the guest."""

import re

import pytest

from harness import AS_NOBODY, TESTS, collapse, need, run
from recording import ALLTOALL

KERNELS = {"5.10": "bullseye/5.10.0-32", "6.1": "bookworm/6.1.0-50", "7.3": "trixie-backports/7.3.8+deb13"}
OTHER_KERNELS = {"6.17": "trixie-backports/6.17.8+deb13"}
ARM_KERNELS = {"5.10": KERNELS["5.10"], "6.1": KERNELS["6.1"], "6.12-16k": "trixie/6.12.117+deb13:16k"}
NO_KERNEL = 121


def in_guest(kernel, command, shift="real", seconds=600, arm_root="", sleep="off", modules=""):
    """The command's output and errors. With a number for `shift`, the guest's clock ignores this machine's load.

    A command that has timeouts needs sleep="on": see tests/with-kernel.
    """
    for program in ("qemu-system-aarch64" if arm_root else "qemu-system-x86_64", "busybox", "cpio", "apt-get"):
        need(program)
    release = (ARM_KERNELS if arm_root else {**KERNELS, **OTHER_KERNELS})[kernel]
    result = run([TESTS / "with-kernel", release, *command], status=None, timeout=seconds + 600,
                 env={"GUEST_SHIFT": str(shift), "GUEST_SLEEP": sleep, "GUEST_SECONDS": str(seconds),
                      "GUEST_ARM_ROOT": str(arm_root), "GUEST_MODULES": modules})
    if result.returncode == NO_KERNEL:
        pytest.skip(result.stderr)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def assert_no_storm(program, kernel, engine, threads):
    """At a shift of 3 a timer interrupt costs what it does in a slow virtual machine."""
    script = 'mpisample -F 999 --engine "$0" "$1" "$2" && grep nr_hangs /proc/timer_list'
    output = in_guest(kernel, ["sh", "-c", script, engine, program, threads], shift=3)
    print(output)
    assert "CPU timers" not in output, "the guest gave no perf events"
    assert set(re.findall(r"nr_hangs\s*: (\d+)", output)) == {"0"}
    assert float(re.search(r"worst (\S+) ms", output)[1]) <= 40


def assert_large_alltoall_has_its_system_time(build, mpi, engine, seconds):
    """On a real clock, how much of the time is copying and how much spinning depends on the machine's load."""
    job = [*mpi.mpirun(2), "mpisample", "--engine", engine, build(ALLTOALL, mpi=mpi), 1 << 20, seconds]
    assert "mpisample:" not in in_guest("7.3", [*AS_NOBODY, *job], shift=1)
    profile = collapse()
    without_stack = profile.count_if(lambda frames: frames[1:] == ["[kernel]"])
    if engine == "agent":
        assert profile.count("main", "MPI_Alltoall") > 0.7 * profile.total
        assert profile.count("main", "MPI_Alltoall", "[kernel]") > 0 and without_stack < 0.05 * profile.total
    else:
        assert without_stack == profile.count("[kernel]") > 0.2 * profile.total
