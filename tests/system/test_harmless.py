"""Each program runs without a profiler and then several times under one at 10,000 Hz. Nothing may differ."""

import os
from pathlib import Path

import pytest

from harness import MPICH, collapse, run, unprivileged
from recording import ALLTOALL, ENGINES, highest_rates, tick_rate

REPEATS = int(os.environ.get("MPISAMPLE_TEST_REPEATS", 2))
HABITS = ["waits", "alarmed_read", "own_sigprof", "own_sigurg", "signal_stack", "threads", "descriptors", "children",
          "libraries", "jumps", "idle_signal_stack", "fault_and_recover"]


def assert_undisturbed(command, before=(), options=(), by_timers=False, **how):
    """The only message that may be added is that of timers, where the test has forbidden perf events."""
    plain = run([*before, *command], status=None, **how)
    for _ in range(REPEATS):
        profiled = run([*before, "mpisample", "-F", 10000, "--force-rate", *options, *command], plain.returncode, **how)
        errors = profiled.stderr.splitlines()
        if by_timers:
            assert errors.pop(0).startswith("mpisample: sampling with CPU timers")
        assert (profiled.stdout, errors) == (plain.stdout, plain.stderr.splitlines())
    assert highest_rates() == ({"cpu_timers": tick_rate()} if by_timers else {"perf_events": 10000})
    return plain


@pytest.mark.parametrize("engine", ENGINES)
def test_samples_really_come_at_the_rate_of_these_tests(build, engine):
    """At the rate that the report gives, each sample counts once, and time without a sample has no function."""
    run(["mpisample", "-F", 10000, "--force-rate", "--engine", engine, build("record/workloads.c"), "computes", 0.3])
    assert highest_rates() == {"perf_events": 10000}
    profile = collapse()
    # A ring holds 3 ms of samples at this rate, and counts those that come while the wrapper waits for a CPU as lost.
    dropped = profile.count("[lost]") if engine == "ring" else 0
    assert profile.count_if(lambda frames: "computes" in frames and "[kernel]" not in frames) + dropped > 0.85 * 3000


@pytest.mark.parametrize("way", ["agent", "timers", "ring"])
@pytest.mark.parametrize("habit", HABITS)
def test_habits(build, habit, way):
    before = [*unprivileged(), build("record/without_perf.c")] if way == "timers" else []
    command = [build("record/touchy.c", "-D_FORTIFY_SOURCE=2"), habit,
               build("record/plugin.c", "-shared", "-fPIC")]
    options = ["--engine", "ring"] if way == "ring" else []
    assert assert_undisturbed(command, before, options, by_timers=way == "timers").returncode == 0


@pytest.mark.parametrize("flag", ["-O2", "-pg", "-fsanitize=address", "-fsanitize=thread"])
def test_exceptions_in_instrumented_builds(build, flag):
    # ThreadSanitizer does not start where addresses are randomised over many bits.
    plain = assert_undisturbed([build("record/throws.cpp", flag)], before=["setarch", "-R"])
    assert plain.returncode == 0
    assert collapse().count_if(lambda frames: "catch_many()" in frames) > 0
    assert Path("gmon.out").exists() == (flag == "-pg")


def test_a_sanitized_program_behind_a_script_with_its_own_options(build):
    program = build("record/throws.cpp", "-fsanitize=address")
    assert assert_undisturbed(["sh", "-c", 'ASAN_OPTIONS=detect_leaks=1 "$0"', program]).returncode == 0


@pytest.mark.parametrize("variables", [{}, {"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "x=1"}])
def test_the_environment_is_the_programs_own(variables):
    assert_undisturbed(["bash", "-c", "env; for i in {1..30000}; do :; done"], env=variables)


def test_a_go_program(build):
    assert assert_undisturbed([build("record/preempted.go")]).returncode == 0


def test_ucx_hooks(build):
    hooks = {"UCX_MEM_EVENTS": "y", "UCX_MEM_MALLOC_HOOKS": "y", "UCX_MEM_MMAP_HOOK_MODE": "bistro"}
    plain = assert_undisturbed([build(ALLTOALL, mpi=MPICH), 1 << 18, 0.2], before=MPICH.mpirun(2), env=hooks)
    assert plain.returncode == 0
    assert collapse().count_if(lambda frames: any(frame.startswith("ucp_") for frame in frames)) > 0


def test_the_agents_need_nothing_but_glibc(area):
    dynamic = run(["readelf", "-d", *area.glob("lib/mpisample/libmpisample-agent*.so")]).stdout
    needed = [line for line in dynamic.splitlines() if "NEEDED" in line]
    assert needed and all(any(part in line for part in ("libc.so", "libdl.so", "libpthread.so", "ld-linux"))
                          for line in needed)
