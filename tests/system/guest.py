"""Runs commands under other kernels, in emulated machines, where a fault of the kernel's ends only the guest."""

import errno
import os
import re

import pytest
import seccomp

from harness import TESTS, need, run

KERNELS = {"5.10": "bullseye/5.10.0-32", "6.1": "bookworm/6.1.0-50", "7.3": "trixie-backports/7.3.8+deb13"}
ARM_KERNELS = {"6.1": KERNELS["6.1"], "6.12-16k": "trixie/6.12.117+deb13:16k"}
NO_KERNEL = 121
# See "Linux 7 and later" in docs/engines.md. with-kernel sets the variable.
SPARE_THIS_MACHINE = int(os.uname().release.split(".")[0]) >= 7 and "IN_GUEST" not in os.environ


def forbid_perf_events():
    """For this process and all that it starts. The agent then keeps to its timers, and says so if it wanted more."""
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    rules.set_attr(seccomp.Attr.ACT_BADARCH, seccomp.ALLOW)
    rules.set_attr(seccomp.Attr.CTL_NNP, os.geteuid() != 0)
    rules.add_rule(seccomp.ERRNO(errno.EPERM), "perf_event_open")
    rules.load()


def in_guest(kernel, command, shift="real", seconds=600, arm_root=""):
    """The command's output and errors. With a number for `shift`, the guest's clock ignores this machine's load."""
    for program in ("qemu-system-aarch64" if arm_root else "qemu-system-x86_64", "busybox", "cpio", "apt-get"):
        need(program)
    release = (ARM_KERNELS if arm_root else KERNELS)[kernel]
    result = run([TESTS / "with-kernel", release, *command], status=None, timeout=seconds + 600,
                 env={"GUEST_SHIFT": str(shift), "GUEST_SECONDS": str(seconds), "GUEST_ARM_ROOT": str(arm_root)})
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
