"""The tracer's core as a user meets it: regions, limits, configuration files, `calls` and `graph`."""

import json
import signal
from pathlib import Path

import pytest

from harness import DEBIAN_MPIS, OPENMPI, PROGRAMS, ROOT, TESTS, collapse, need, run, unprivileged

INCLUDE = f"-I{ROOT}/include"
STRICT = ("-Wall", "-Wextra", "-pedantic", "-Werror")


def report(*arguments):
    return json.loads(run(["mpisample-report", *arguments, "--json"]).stdout)


def functions(*arguments):
    return {row["name"]: row for row in report("calls", *arguments)["functions"]}


def counts(*arguments):
    return {name: row["calls"] for name, row in functions(*arguments).items()}


def outline(*arguments):
    return [(call["depth"], call["name"], call["count"]) for call in report("graph", *arguments)["calls"]]


@pytest.fixture(scope="session")
def regions(build):
    return build("regions.c", INCLUDE)


@pytest.fixture(scope="session")
def loops(build):
    return build("traced_loops.c")


def test_regions_select_samples_and_a_pause_leaves_none(regions):
    assert run([*unprivileged(), "mpisample", regions]).stdout == run([regions]).stdout == "errno kept\n"
    everything, outer, inner = collapse(), collapse("--region", "outer"), collapse("--region", "inner step")
    assert everything.count("spin_outside") > 30 and everything.count("spin_paused") <= 2
    assert everything.total < 260
    assert outer.count("spin_outer") > 30 and outer.count("spin_inner") > 60 and outer.count("spin_outside") <= 2
    assert inner.count("spin_inner") > 0.9 * inner.total > 50
    assert counts() == {"start": 1, "outer": 1, "inner step": 5, "resumed": 2}
    rows = functions()
    assert rows["inner step"]["total_s"] >= 0.1
    assert rows["outer"]["self_s"] == pytest.approx(rows["outer"]["total_s"] - rows["inner step"]["total_s"], abs=1e-6)


def test_regions_hold_the_traced_calls_inside_them(regions):
    run(["mpisample", "--trace", "spin_*", regions])
    assert counts("--region", "outer") == {"outer": 1, "spin_outer": 1, "inner step": 5, "spin_inner": 5}
    assert outline("--region", "inner step") == [(0, "inner step", 1), (1, "spin_inner", 1)] * 5
    assert "spin_paused" not in counts()


@pytest.mark.parametrize("flags", [("-no-pie", "-fno-pie", "-std=c++98"), ("-pie", "-fPIE", "-std=c++20")])
def test_cxx_regions_need_no_library(build, flags):
    program = build("regions_scoped.cpp", INCLUDE, *STRICT, *flags)
    assert run(["mpisample", program]).stdout == run([program]).stdout
    assert counts() == {"solve": 3}


def test_fortran_regions_need_no_library():
    run([need("gfortran"), "-O2", "-std=f2008", "-Wall", "-Werror", ROOT / "include/mpisample.f90",
         PROGRAMS / "regions_fortran.f90", "-o", "regions"])
    assert run(["mpisample", "./regions"]).stdout == run(["./regions"]).stdout == "done\n"
    assert counts() == {"solve": 3}


def test_counts_survive_threads_forks_and_sigkill(regions):
    run(["mpisample", regions, "die"], status=-signal.SIGKILL)
    assert counts() == {"start": 1, "brief": 2000, "around fork": 1, "child": 7, "parent": 7, "detached": 1000,
                        "endless": 1}
    assert sum(count for _, _, count in outline("--function", "detached")) == 1000
    assert "had not returned" in run(["mpisample-report", "graph", "--function", "endless"]).stdout


def test_misused_regions_are_reported_and_names_stay_text(regions):
    assert "not open" in run(["mpisample", regions, "misuse"]).stderr
    assert sorted(counts().values()) == [1, 1, 1]
    for command in ("calls", "graph"):
        text = run(["mpisample-report", command]).stdout
        assert "second\\x0a\\x1b[2J\\xff" in text and "\033" not in text


def test_polling_is_folded_and_counted_exactly(loops):
    run(["mpisample", "--trace", "step_*", loops, "poll", 4_000_000])
    expected = {"step_poll": 4_000_000, "step_leaf": 4_000_000, "step_tick": 500_000}
    assert counts() == expected
    entries = outline()
    assert {name: sum(count for _, other, count in entries if other == name) for name in expected} == expected
    assert len(entries) < 20_000
    assert sum(file.stat().st_size for file in Path().glob("**/*.mps")) < 200_000


@pytest.mark.parametrize("limit", [("--trace-min-duration", "15ms"), ("--trace-depth", "1")])
def test_limits_thin_the_timeline_but_not_the_counts(loops, limit):
    run(["mpisample", "--trace", "step_*", *limit, loops, "sleep", 3])
    assert outline() == [(0, "step_sleep", 1)] * 3
    assert counts() == {"step_sleep": 3, "step_leaf": 3}
    assert report("calls")["filtered_calls"] == 3


def test_graph_is_indented_and_can_be_narrowed(loops):
    run(["mpisample", "--trace", "step_*", loops, "sleep", 3])
    lines = run(["mpisample-report", "graph", "--limit", "1"]).stdout.splitlines()[2:]
    assert [line.split("| ")[1] for line in lines] == ["step_sleep() {", "  step_leaf();", "}"]
    assert outline("--function", "step_l*") == [(0, "step_leaf", 1)] * 3
    assert outline("--depth", "1") == [(0, "step_sleep", 1)] * 3
    last = report("graph", "--function", "step_sleep", "--depth", "1")["calls"][2]
    assert last["duration_s"] >= 0.02
    assert outline("--from", f"{last['start_s'] + 0.001:.9f}", "--depth", "1") == [(0, "step_sleep", 1)]
    assert counts("--from", f"{last['start_s'] - 0.001:.9f}")["step_sleep"] == 1
    assert "no call of absent" in run(["mpisample-report", "graph", "--function", "absent"], status=1).stderr


def test_libc_calls_that_pass_through_the_agent_are_counted(loops):
    run(["mpisample", "--trace", "usleep", "--trace", "step_sleep", loops, "sleep", 3])
    assert counts() == {"step_sleep": 3, "usleep": 3}


def test_a_recursion_is_timed_once(loops):
    run(["mpisample", "--trace", "step_*", loops, "recurse", 50])
    row = functions()["step_recurse"]
    assert row["calls"] == 50 and row["total_s"] >= 0.02
    assert row["total_s"] == pytest.approx(row["self_s"], abs=1e-6)


def test_calls_in_signal_handlers_are_counted(loops):
    ticks = int(run(["mpisample", "--trace", "step_*", loops, "signals", 2_000_000]).stdout)
    assert counts() == {"step_leaf": 2_000_000, "step_tick": ticks}


def test_calls_in_thread_destructors_are_counted(build):
    messages = run(["mpisample", "--trace", "cleanup", build("thread_destructors.c", "-pthread")]).stderr
    assert counts() == {"cleanup": 400} and "missing" not in messages


@pytest.mark.parametrize("limit", ["-f 100000", "-v 600000"])
def test_tracing_works_within_modest_limits(loops, limit):
    run(["bash", "-c", f"ulimit {limit}; mpisample --trace step_tick {loops} poll 80"])
    assert counts() == {"step_tick": 10}


@pytest.mark.parametrize("limit", ["-f 100", "-f 2000"])
def test_a_limit_on_file_size_costs_the_trace_and_not_the_job(loops, limit):
    result = run(["bash", "-c", f"ulimit {limit}; mpisample --trace 'step_*' {loops} poll 80"])
    assert result.stdout == "10\n" and "ulimit -f" in result.stderr


def test_a_configuration_file_chooses_functions(loops):
    Path("vt.conf").write_bytes(b'\xef\xbb\xbf# mine\r\nLOGFILE-NAME a.stf\r\nstate\t"Application:STEP_*"\ton\r\n'
                                b"PCTRACE 4\r\nabsent\r\nSYMBOL step_leaf OFF")
    messages = run(["mpisample", "--trace-config", "vt.conf", loops, "poll", 80]).stderr
    assert counts() == {"step_poll": 80, "step_tick": 10}
    assert messages.count("LOGFILE-NAME, PCTRACE") == 1 and "line 5" in messages and "inlin" in messages


def test_a_wrong_configuration_stops_before_the_program(loops):
    Path("vt.conf").write_text("step_poll\nSYMBOL step_leaf SOMETIMES\n")
    for name, message in (("vt.conf", "line 2"), ("absent.conf", "cannot read"), (".", "cannot read")):
        result = run(["mpisample", "--trace-config", name, loops, "poll", 8], status=125)
        assert result.stdout == "" and message in result.stderr


@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_a_configuration_file_chooses_mpi_calls(build, mpi):
    Path("vt.conf").write_text("STATE MPI:MPI_Comm_* OFF\nsymbol mpi_init* off\n")
    run([*mpi.mpirun(2), "mpisample", "--trace-config", "vt.conf", build("traced_barriers.c", mpi=mpi), 5])
    assert counts() == {"MPI_Barrier": 10, "MPI_Finalize": 2}
    assert [row["calls"] for row in report("calls", "--by-rank")["functions"] if row["name"] == "MPI_Barrier"] == [5, 5]


def test_what_is_dropped_at_max_size_is_counted(build):
    barriers = 300_000
    run([*OPENMPI.mpirun(1), "mpisample", "--trace-mpi", "--max-size", "100K",
         build("traced_barriers.c", mpi=OPENMPI), barriers])
    totals = report("calls")
    assert counts()["MPI_Barrier"] == barriers and totals["dropped_calls"] > 0
    assert sum(count for _, _, count in outline()) + totals["dropped_calls"] == sum(counts().values())
    assert sum(file.stat().st_size for file in Path().glob("**/*.mps")) <= 100 * 1024
    assert "--max-size" in run(["mpisample-report", "graph", "--limit", "1"]).stderr


def test_an_untraced_run_says_how_to_trace():
    run(["mpisample", "true"])
    for command in ("calls", "graph"):
        assert "--trace-mpi" in run(["mpisample-report", command], status=1).stderr


def test_the_first_release_s_trace_is_still_read():
    kept = TESTS / "data/trace-v1.mps"
    assert counts(kept) == {"MPI_Init": 1, "MPI_Comm_rank": 100, "MPI_Barrier": 3, "MPI_Finalize": 1}
    assert (0, "MPI_Comm_rank", 100) in outline(kept)
    assert "MPI_COMM_WORLD" in report("graph", "--function", "MPI_Barrier", kept)["calls"][0]["details"]


def test_a_damaged_trace_is_reported(loops):
    run(["mpisample", "--trace", "step_*", loops, "sleep", 3])
    whole = next(Path().glob("**/*.mps")).read_bytes()
    assert run(["mpisample-report", "graph"]).stderr == ""
    reported = 0
    for place in range(len(whole) - 1, len(whole) // 2, -len(whole) // 30):
        Path("bad.mps").write_bytes(whole[:place] + bytes([whole[place] ^ 0xff]) + whole[place + 1:])
        result = run(["mpisample-report", "graph", "bad.mps"], status=None)
        assert result.returncode in (0, 1) and (result.stderr or result.stdout.count("step_leaf") == 3)
        reported += "damaged" in result.stderr
    assert reported > 0


def test_delay_and_duration_bound_the_trace_and_keep_its_clock(loops):
    run(["mpisample", "--trace", "step_sleep", "--delay", "0.3", "--duration", "0.3", loops, "sleep", 45])
    calls = report("graph")["calls"]
    assert 0 < len(calls) <= 18 and -0.1 < calls[0]["start_s"] and calls[-1]["start_s"] < 0.31
    assert all(call["duration_s"] >= 0.02 for call in calls if not call["unfinished"])
