"""Tracing harms neither the program nor the disk, and says where it is less than exact."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from harness import OPENMPI, PROGRAMS, collapse, need, run

WALKS = "holds a language runtime that walks its own stacks"
FIBONACCI = "function f(n){return n<2?n:f(n-1)+f(n-2)};function r(){r()};try{r()}catch(e){};console.log(f(25))"


class Traced:
    """A traced run that has printed what a plain one prints, and its report."""

    def __init__(self, patterns, *command, options=(), env=None):
        chosen = [word for pattern in patterns for word in ("--trace", pattern)]
        result = run(["mpisample", *chosen, *options, *command], env=env)
        assert result.stdout == run(command, env=env).stdout
        self.messages = result.stderr
        self.report = json.loads(run(["mpisample-report", "calls", "--json"]).stdout)
        self.counts = {row["name"]: row["calls"] for row in self.report["functions"]}
        self.reasons = {row["name"]: row["reason"] for row in self.report["unpatched"]}


def timeline(*options):
    return json.loads(run(["mpisample-report", "graph", "--json", *options]).stdout)["calls"]


@pytest.mark.parametrize("place", ["memory", "file"])
def test_calls_from_a_runtimes_own_code_keep_their_return_address(build, place):
    traced = Traced(["traced_*"], build("patching/generated_caller.c"), place)
    assert traced.counts == {"traced_step": 100, "traced_walk": 100}
    assert traced.report["untimed_calls"] == 100 and "generated code" in traced.messages


def test_a_program_without_unwind_tables_is_still_timed(build):
    traced = Traced(["step_*"], build("traced_loops.c", "-fno-asynchronous-unwind-tables"), "sleep", 2)
    assert traced.counts == {"step_sleep": 2, "step_leaf": 2} and traced.report["untimed_calls"] == 0


def test_node_is_left_alone():
    traced = Traced(["*Runtime_*", "*Builtins_*", "v8::Isolate::*", "*@libc", "*@libm"], need("node"), "-e", FIBONACCI)
    assert WALKS in traced.messages and WALKS in traced.reasons.values()
    assert traced.counts["malloc"] > 0


def test_the_jvm_is_left_alone_and_a_jni_library_is_counted(build):
    library = build("patching/collector_jni.c", "-shared", "-fPIC")
    run([need("javac"), "-d", ".", PROGRAMS / "patching/Collector.java"])
    traced = Traced(["JVM_*", "Java_*", "*@libc"], need("java"), "-Xmx200m", "Collector", library)
    assert "libjvm.so is left alone" in traced.messages and traced.reasons["JVM_GC"] == WALKS
    assert traced.counts["Java_Collector_collect"] == 5


def test_go_is_left_alone():
    Path("hello.go").write_text('package main\nimport "C"\nfunc main() { println() }\n')
    run([need("go"), "build", "hello.go"], env={"GOCACHE": os.getcwd() + "/cache"})
    traced = Traced(["*"], "./hello")
    assert WALKS in traced.messages and set(traced.reasons.values()) == {WALKS}


@pytest.mark.parametrize("options", [(), ("--trace-mpi",)])
def test_patches_come_before_constructors_and_their_threads(build, options):
    library = build("patching/early_thread.c", "-shared", "-fPIC")
    traced = Traced(["early_*"], build("traced_loops.c", "-Wl,--no-as-needed", library), "sleep", 1, options=options)
    assert traced.counts["early_step"] == 1 and traced.reasons == {}


def test_code_that_a_thread_may_be_running_is_not_torn(build):
    library = build("patching/early_thread.c", "-shared", "-fPIC", "-Wl,-z,initfirst")
    traced = Traced(["early_spin"], build("traced_loops.c", "-Wl,--no-as-needed", library), "sleep", 1)
    assert traced.reasons == {"early_spin": "another thread may have been running it"}
    assert "started a thread" in traced.messages


@pytest.mark.parametrize("options", [(), ("--trace-mpi",)])
def test_the_early_start_leaves_the_environment_alone(options):
    assert Traced(["getenv@libc"], "env", options=options).counts["getenv"] > 0


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_the_early_start_suits_sanitizers(build, sanitizer):
    program = build("traced_loops.c", f"-fsanitize={sanitizer}")
    assert Traced(["exit@libc"], "setarch", "-R", program, "poll", 5).counts == {"exit": 1}


@pytest.mark.parametrize("way,flags,is_doubtful", [
    ("coroutines", (), True), ("exceptions", ("-static-libstdc++", "-static-libgcc"), True),
    ("exceptions", (), False), ("long_jumps", (), False), ("forks", (), False), ("tail_calls", (), False)])
def test_times_that_may_be_wrong_are_marked(build, way, flags, is_doubtful):
    program = build("patching/control_flow.cpp", *flags)
    run([need("strip"), "--strip-symbol=__cxa_begin_catch", "-o", "program", program])
    assert ("may be wrong" in Traced(["traced_*"], "./program", way).messages) == is_doubtful


def test_another_namespace_is_marked(build):
    assert "dlmopen" in Traced(["main"], build("patching/other_namespace.c")).messages


def test_a_program_without_mpi_finds_no_mpi_function():
    look = "import ctypes; print(hasattr(ctypes.CDLL(None), 'MPI_Barrier'))"
    assert run(["mpisample", "--trace-mpi", sys.executable, "-c", look]).stdout == "False\n"


def test_a_default_run_maps_and_opens_nothing_for_tracing(area):
    listing = run(["mpisample", "sh", "-c", "cat /proc/$$/maps; ls -l /proc/$$/fd"]).stdout
    assert "libmpisample-agent.so" in listing and "socket:" not in listing
    assert listing.count("memfd:mpisample") == 2, "only the channel's head and one queue"
    symbols = run([need("nm"), area / "lib/mpisample/libmpisample-agent.so"]).stdout
    assert "mpisample_call_on_stack" in symbols and not re.search(r"mpisample_thunks|5agent8patching", symbols)


@pytest.mark.parametrize("options,env", [(["--trace-max-size", "50K"], {}), ([], {"MPISAMPLE_TRACE_MAX_SIZE": "50K"})])
def test_a_timeline_is_cut_at_its_limit_and_all_else_goes_on(build, options, env):
    barriers = 300_000
    program = build("traced_barriers.c", mpi=OPENMPI)
    command = ["mpisample", "--trace-mpi", "--trace", "main", *options, program, barriers]
    result = run([*OPENMPI.mpirun(1), *command], env=env)
    assert result.stderr.count("has reached --trace-max-size") == 1

    report = json.loads(run(["mpisample-report", "calls", "--json"]).stdout)
    counts = {row["name"]: row["calls"] for row in report["functions"]}
    kept = timeline()
    assert counts["MPI_Barrier"] == barriers and len(kept) < 50 * 1024 / 4
    assert sum(call["count"] for call in kept) + report["dropped_calls"] == sum(counts.values())
    assert kept[0]["name"] == "main", "a call that was open at the cut is missing"
    assert "is cut" in run(["mpisample-report", "graph", "--limit", "1"]).stderr
    assert "has reached --max-size" not in result.stderr + collapse().messages, "sampling has stopped too"


@pytest.mark.parametrize("size,entries", [("0", 0), ("unlimited", 4)])
def test_the_timeline_can_be_left_out_or_unlimited(build, size, entries):
    traced = Traced(["step_*"], build("traced_loops.c"), "sleep", 2, options=["--trace-max-size", size])
    assert traced.counts == {"step_sleep": 2, "step_leaf": 2} and traced.report["dropped_calls"] == 4 - entries
