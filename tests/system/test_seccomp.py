"""A program that confines itself runs as it does alone, and the ring takes over from the agent."""

import platform
import re

import pytest

from harness import ROOT, collapse, run, unprivileged

CONFINED = "record/confined.c"


@pytest.mark.parametrize("way", ["strict", "kill", "errno", "threads", "starts", "vfork", "agent"])
def test_it_runs_as_alone_and_is_still_sampled(build, way):
    alone = run([build(CONFINED), way])
    profiled = run([*unprivileged(), "mpisample", build(CONFINED), way])
    assert (profiled.stdout, profiled.stderr) == (alone.stdout, "") and alone.stdout.endswith("done\n")
    profile = collapse("--time", "cpu")
    assert profile.count("main", "confined_work") > profile.count("[lost]"), profile.text


def test_a_filter_that_spares_our_calls_keeps_the_agent(build):
    run(["mpisample", build(CONFINED), "deny", "sh", "-c", "grep -q libmpisample-agent /proc/$$/maps"])


def test_libseccomp_and_a_program_that_inherits_its_filter():
    pytest.importorskip("seccomp")
    script = """import os, seccomp
rules = seccomp.SyscallFilter(seccomp.ALLOW)
rules.add_rule(seccomp.KILL_PROCESS, "timer_create")
rules.add_rule(seccomp.KILL_PROCESS, "getrusage")
rules.load()
sum(range(10 ** 7))
os.execlp("echo", "echo", "done")"""
    assert run(["mpisample", "/usr/bin/python3", "-c", script]).stdout == "done\n"


def test_strict_mode_through_a_handle_on_libc():
    script = """import ctypes, os
libc = ctypes.PyDLL("libc.so.6")
write, leave = libc.write, libc.syscall
libc.prctl(22, 1, 0, 0, 0)
for _ in range(10 ** 6):
    pass
write(1, b"done", 4)
leave({"x86_64": 60, "aarch64": 93}[MACHINE], 0)""".replace("MACHINE", repr(platform.machine()))
    assert run(["mpisample", "/usr/bin/python3", "-c", script]).stdout == "done"


def test_a_traced_run_says_where_tracing_has_ended(build):
    assert "seccomp filter, so tracing ended" in run(["mpisample", "--trace-mpi", build(CONFINED), "kill"]).stderr


def test_the_agent_knows_all_of_its_system_calls():
    sources = [path for folder in ("agent", "channel") for path in (ROOT / "src" / folder).rglob("*pp")]
    made = {name for path in sources for name in re.findall(r"\bsystem_call\((SYS_\w+)", path.read_text())}
    assert len(made) > 30 and made <= set(re.findall(r"SYS_\w+", (ROOT / "src/agent/libc/seccomp.cpp").read_text()))
