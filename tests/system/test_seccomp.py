"""A program that confines itself runs as it does alone, and the ring takes over from the agent."""

import re

import pytest

from harness import ROOT, collapse, run, unprivileged

CONFINED = "record/confined.c"


@pytest.mark.parametrize("way", ["strict", "kill", "errno", "threads", "agent"])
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


def test_the_agent_knows_all_of_its_system_calls():
    sources = [path for folder in ("agent", "channel") for path in (ROOT / "src" / folder).rglob("*pp")]
    made = {name for path in sources for name in re.findall(r"\bsystem_call\((SYS_\w+)", path.read_text())}
    assert len(made) > 30 and made <= set(re.findall(r"SYS_\w+", (ROOT / "src/agent/libc/seccomp.cpp").read_text()))
