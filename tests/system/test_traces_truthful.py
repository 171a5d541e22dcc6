"""A trace counts what happened or says that it could not, and its reports find one call among many."""

import json
import re
from collections import Counter

import pytest

from harness import OPENMPI, ROOT, collapse, peak_megabytes, run

UNUSUAL = "mpi_trace/unusual.c"
FUNCTIONS = [word for name in ("all", "round_of", "step", "leaf", "nap") for word in ("--trace", name)]


def report(*arguments):
    return json.loads(run(["mpisample-report", *arguments, "--json"]).stdout)


def counts(*arguments):
    return {row["name"]: row["calls"] for row in report("calls", *arguments)["functions"]}


@pytest.fixture
def timeline(build):
    return build("long_timeline.c", "-O0", f"-I{ROOT}/include")


def test_functions_that_are_also_inlined_are_marked(build):
    patterns = ["--trace", "partly", "--trace", "wholly", "--trace", "never"]
    run(["mpisample", *patterns, build("inlined.c", "-g")])
    rows = {row["name"]: (row["calls"], row["inlined_sites"]) for row in report("calls")["functions"]}
    assert rows == {"partly": (10, 1), "wholly": (0, 1), "never": (10, 0)}
    assert re.findall(r"(\w+) \[also inlined\]", run(["mpisample-report", "calls"]).stdout) == ["partly", "wholly"]

    run(["mpisample", *patterns, build("inlined.c")])
    assert {row["inlined_sites"] for row in report("calls")["functions"]} == {None}
    assert "without -g" in run(["mpisample-report", "calls"]).stdout


@pytest.mark.parametrize("pattern", ["helper", "physics::inner::helper"])
def test_a_procedure_of_a_submodule_is_traced_by_its_name(build, pattern):
    run(["mpisample", "--trace", pattern, build("submodule.f90", "-O0")])
    assert counts() == {"physics::inner::helper": 20}


def test_a_stripped_function_is_traced_as_reports_spell_it(build):
    program = build("inlined.c", "-s")
    run(["mpisample", "--trace", "*", program])
    name = next(name for name, calls in counts().items() if calls == 10)
    assert "# file+0x10: a function without a symbol" in run(["mpisample-report", "graph"]).stdout
    run(["mpisample", "--trace", f"guessed? ({name})", program])
    assert counts() == {name: 10}


def test_a_long_timeline_comes_whole_and_in_order(timeline):
    steps = 7000
    run(["mpisample", *FUNCTIONS, timeline, steps])
    calls = report("graph")["calls"]
    found = Counter()
    for call in calls:
        found[call["depth"], "region" if call["kind"] == "region" else call["name"]] += call["count"]
    assert found == {(0, "all"): 1, (1, "round_of"): 3, (2, "step"): 3 * steps, (3, "region"): 3 * steps,
                     (4, "leaf"): 3 * steps, (1, "nap"): 5, (2, "leaf"): 5}
    assert all(a["start_s"] <= b["start_s"] and b["depth"] <= a["depth"] + 1 for a, b in zip(calls, calls[1:]))


def test_one_call_is_chosen_by_its_number_or_its_duration(timeline):
    run(["mpisample", *FUNCTIONS, timeline])
    naps = report("graph", "--function", "nap", "--depth", "1")["calls"]
    for option, index in ((["--nth", "4"], 3), (["--slowest"], max(range(5), key=lambda i: naps[i]["duration_s"]))):
        nap, leaf = report("graph", "--function", "nap", *option)["calls"]
        assert (nap["number"], nap["start_s"], leaf["name"]) == (index + 1, naps[index]["start_s"], "leaf")
    assert "no call 6 of nap" in run(["mpisample-report", "graph", "--function", "nap", "--nth", "6"], status=1).stderr


def test_the_calls_under_one_function_are_counted_and_compared(timeline):
    for steps in (2, 5):
        run(["mpisample", "-o", f"{steps}.data", *FUNCTIONS, timeline, steps])
    assert counts("--function", "nap", "2.data") == {"nap": 5, "leaf": 5}
    rows = report("diff", "--time", "wall", "--function", "step", "2.data", "5.data")["calls"]
    assert {row["name"]: (row["calls_before"], row["calls_after"]) for row in rows} == {
        "step": (6, 15), "leaf": (6, 15), "r0": (3, 3), "r1": (3, 3), "r2": (0, 3), "r3": (0, 3), "r4": (0, 3)}
    assert "no call of absent" in run(["mpisample-report", "calls", "--function", "absent", "2.data"], status=1).stderr


def test_reports_do_not_hold_the_timeline(build):
    run([*OPENMPI.mpirun(1), "mpisample", "--trace-mpi", build(UNUSUAL, mpi=OPENMPI), "messages", 1000000])
    without_timeline = peak_megabytes("mpisample-report", "calls", "-o", "result")
    assert peak_megabytes("mpisample-report", "graph", "--limit", "2", "-o", "result") < without_timeline + 30
    assert peak_megabytes("mpisample-report", "messages", "--json", "-o", "result") < without_timeline + 70
    with open("result") as result:
        assert json.load(result)["matched"] == 1000000


def test_mpi_that_is_reached_through_a_handle_is_traced(build):
    run([*OPENMPI.mpirun(1), "mpisample", "--trace-mpi", build(UNUSUAL, mpi=OPENMPI), "handle", "libmpi.so.40"])
    assert counts() == {"MPI_Init": 1, "MPI_Finalize": 1}


def test_spawned_ranks_get_a_notice(build):
    run([*OPENMPI.mpirun(1), "mpisample", build(UNUSUAL, mpi=OPENMPI), "spawn"])
    assert "MPI_Comm_spawn" in collapse().messages


def test_the_wait_for_patches_is_not_blocked_time(build):
    """Planning all of the C library takes far longer than this program, which never sleeps."""
    run(["mpisample", "--trace", "*@libc", build("inlined.c")])
    wall = collapse("--time", "wall")
    asleep = wall.count_if(lambda frames: frames[-1] == "[blocked]" and "[waiting for a CPU]" not in frames)
    assert asleep < 0.5 * 999 * report("summary", "--time", "wall", "--per-rank")["ranks"][0]["elapsed_s"]
