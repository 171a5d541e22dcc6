"""I/O, memory, counters, libraries, placement, efficiency and scaling, against the programs' own figures."""

import json
import os
from pathlib import Path

import pytest
from pytest import approx

from harness import MPICH, collapse, need, run, unprivileged
from reporting import STATES, by_name, report, report_json


@pytest.fixture(scope="module")
def costs(build):
    return build("costs.c", "-g", "-fno-optimize-sibling-calls", mpi=MPICH)


def figures(*command, **options):
    """What the program says of itself, by rank."""
    lines = [json.loads(line) for line in run(command, **options).stdout.splitlines() if line.startswith("{")]
    return sorted(lines, key=lambda line: line.get("rank"))


def test_io_and_memory_are_the_programs_own(costs):
    truths = figures(*unprivileged(), *MPICH.mpirun(2), "mpisample", costs, "files")
    summary = report_json("summary")
    assert len(truths) == 2
    for truth, rank in zip(truths, summary["ranks"]):
        assert rank["written_bytes"] == approx(truth["written"], rel=0.05)
        assert rank["over_time"]["written_bytes"][-1][1] == rank["written_bytes"]
        # A wait for a CPU has the state of an earlier sample.
        assert rank["io_s"] == approx(truth["io_s"], abs=0.15 * truth["io_s"] + 0.2 * rank["preempted_s"])
        assert rank["peak_rss_bytes"] == approx(truth["peak"], rel=0.05)
        assert sum(rank[state] for state in STATES) == approx(rank["elapsed_s"], rel=0.05)
    assert {Path(name).name for name in by_name(summary["files"])} >= {"own.0", "own.1", "shared"}
    assert summary["nodes"][0]["peak_rss_bytes"] == sum(rank["peak_rss_bytes"] for rank in summary["ranks"])
    assert "Rank 1 stands out in memory" in summary["verdict"]
    text = report("summary", "--per-rank").stdout
    assert "I/O by file" in text and max(map(len, text.splitlines())) <= 120


def test_the_summary_says_that_a_job_failed():
    run([*MPICH.mpirun(2), "mpisample", "sh", "-c", "exit 7"], status=None)
    assert "ended with exit status 7" in " ".join(report_json("summary")["caveats"])


def test_a_pipe_is_no_file(costs):
    [truth] = figures("mpisample", costs, "pipes")
    [rank] = report_json("summary")["ranks"]
    assert rank["io_s"] < 0.1 * rank["compute_s"] and rank["written_bytes"] < 0.1 * truth["moved"]
    assert "I/O by file" not in report("summary").stdout


def test_fortran_statements_are_io(build):
    run(["mpisample", build("costs_fortran.f90")])
    [rank] = report_json("summary")["ranks"]
    assert rank["io_s"] > 2 * rank["compute_s"]
    assert rank["written_bytes"] == approx(Path("table.txt").stat().st_size, rel=0.02)


def test_a_leak_is_seen_after_a_kill(costs):
    [truth] = figures("mpisample", costs, "leak", status=-9)
    summary = report_json("summary")
    assert summary["ranks"][0]["peak_rss_bytes"] == approx(truth["peak"], rel=0.05)
    assert "rank 0 keeps growing" in summary["verdict"]
    assert report_json("summary", "--to", "1.5")["ranks"][0]["peak_rss_bytes"] < 0.6 * truth["peak"]


def test_page_faults_are_counted_where_they_happen(costs):
    [truth] = figures(*unprivileged(), "mpisample", "--count", "page-faults,task-clock", costs, "faults")
    faults = collapse("--metric", "page-faults")
    assert 0.9 * truth["faults"] <= faults.count("touch_pages") <= 1.02 * truth["faults"]
    summary = report_json("summary")
    assert summary["ranks"][0]["counters"]["page-faults"] == faults.total
    assert by_name(summary["counters"])["touch_pages"]["page-faults"] == faults.count("touch_pages")
    assert "page-faults" in run(["mpisample-collapse", "--metric", "cycles"], status=1).stderr
    report("export", "--format", "pprof", "-o", "run.pb.gz")
    top = run([need("go"), "tool", "pprof", "-top", "-sample_index=page-faults", "-symbolize=none", "run.pb.gz"])
    assert f"of {faults.total} total" in top.stdout


def test_a_job_runs_without_a_counter_that_the_node_lacks():
    result = run(["mpisample", "--count", "no-such-event,page-faults", "sh", "-c", "exit 3"], status=3)
    assert "'no-such-event' is not counted" in result.stderr and "'page-faults'" not in result.stderr


def test_nameless_code_is_put_down_to_its_library(build):
    library = build("costs_library.c", "-shared", "-fPIC", "-s")
    run(["mpisample", build("costs_library_caller.c", library)])
    summary = report_json("summary")
    assert summary["libraries"][0]["name"] == library.name and summary["libraries"][0]["share"] > 0.7
    assert f"without names in {library.name}, most often under transform" in summary["verdict"]
    assert report_json("callgraph")["libraries"] == summary["libraries"]


def test_load_balance_is_what_arithmetic_predicts(costs):
    useful = [truth["useful_s"] for truth in figures(*MPICH.mpirun(2), "mpisample", costs, "imbalance")]
    efficiency = report_json("summary")["efficiency"]
    assert efficiency["load_balance"] == approx(sum(useful) / 2 / max(useful), abs=0.02)
    assert efficiency["parallel"] == approx(efficiency["load_balance"] * efficiency["communication"])
    assert efficiency["openmp"] is None


@pytest.mark.parametrize("shared", [True, False])
def test_only_ranks_on_one_core_are_said_to_share_it(costs, shared):
    first, second = sorted(os.sched_getaffinity(0))[:2]
    cpus = [first, first if shared else second]
    run([*MPICH.mpirun(2), "mpisample", costs, "pinned", *cpus])
    summary = report_json("summary")
    assert [rank["cpus"] for rank in summary["ranks"]] == [str(cpu) for cpu in cpus]
    assert ("ranks 0 and 1 share one core" in summary["verdict"]) == shared


def test_scaling_finds_the_replicated_work(costs):
    for ranks in (1, 2):
        run([*MPICH.mpirun(ranks), "mpisample", "-o", f"n{ranks}", costs, "scale"])
    scaling = report_json("scaling", "n2", "n1")
    one, two = scaling["runs"]
    assert [one["ranks"], two["ranks"]] == [1, 2]
    assert two["speedup"] == approx(one["elapsed_s"] / two["elapsed_s"]) == approx(2 * two["efficiency"])
    assert scaling["functions"][0]["name"] == "rebuild_mesh"
    assert scaling["functions"][0]["lost_s"] == approx(0.15, abs=0.04)
    assert report_json("scaling", "--weak", "n1", "n2")["runs"][1]["efficiency"] == approx(two["speedup"])
    assert "rebuild_mesh" in report("diff", "--top", "2", "n1", "n2").stdout
    both = report_json("summary", "n1", "n2")
    assert "2 different runs" in both["verdict"] and both["stragglers"] is None
    assert both["efficiency"]["parallel"] is None


def test_a_burst_of_bytes_is_not_spread_over_the_quiet_before_it():
    run(["mpisample", "bash", "-c", "sleep 1; exec >burst; printf %2000000s; sleep 0.5; :"])
    [rank] = report_json("summary")["ranks"]
    (quiet_s, quiet), *_, (_, total) = rank["over_time"]["written_bytes"]
    assert quiet < 256 << 10 and quiet_s > 0.1 and total > 1_000_000
