"""mpisample-report's tables, and the collapser's views and blame, on real MPIs."""

import re
import shutil
from pathlib import Path

import pytest

from harness import (COMPILING_MPIS, DEBIAN_MPIS, INTEL_MPI, MPICH, OPENMPI, PROGRAMS, collapse, flamegraph_pl, need,
                     run, unprivileged)
from reporting import STATES, by_name, record, report, report_json


@pytest.fixture(scope="module")
def late(area, build):
    """late(MPI, MODE) records once a job whose rank 1 is 1.2 s late, and gives its folder."""
    def recorded(mpi, mode):
        folder = area / f"late-{mpi.name}-{mode}"
        return folder if folder.exists() else record(mpi, folder, build("late_rank.c", "-g", mpi=mpi), mode, 1.2)
    return recorded


@pytest.mark.parametrize("mode, function", [("compute", "extra_work"), ("sleep", "extra_sleep")])
@pytest.mark.parametrize("mpi", COMPILING_MPIS)
def test_a_late_rank_is_found_and_blamed(late, mpi, mode, function):
    summary = report_json("summary", late(mpi, mode))
    waiter, straggler = summary["ranks"]
    assert 1.0 <= waiter["mpi_wait_s"] <= 1.5 and straggler["mpi_wait_s"] < 0.3
    assert straggler["blocked_s" if mode == "sleep" else "compute_s"] > 1.1
    for rank in summary["ranks"]:
        assert sum(rank[state] for state in STATES) == pytest.approx(rank["elapsed_s"], rel=0.05)
    assert summary["stragglers"] == [1] and function in summary["verdict"]
    site = next(site for site in summary["call_sites"] if site["call"] == "MPI_Allreduce")
    assert (site["caller"], Path(site["file"]).name, site["max_rank"]) == ("main", "late_rank.c", 0)
    blame = collapse("--blame", late(mpi, mode))
    assert blame.count(function) >= 0.85 * blame.total


@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_a_rank_that_is_late_for_finalize_is_blamed(late, mpi):
    summary = report_json("summary", late(mpi, "finalize"))
    assert summary["stragglers"] == [1] and "extra_work" in summary["verdict"]
    assert collapse("--blame", late(mpi, "finalize")).count("extra_work") > 900


def test_a_rank_that_alone_moves_data_is_a_straggler(late):
    summary = report_json("summary", late(MPICH, "copy"))
    assert summary["stragglers"] == [1] and summary["ranks"][1]["mpi_transfer_s"] > 1


def test_the_verdict_does_not_count_running_as_blocked(late):
    verdict = report_json("summary", late(MPICH, "both"))["verdict"]
    share = re.search(r"([0-9.]+)% of it while it was blocked in extra_both", verdict)
    assert share and 50 < float(share[1]) < 85, verdict


@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_a_balanced_all_to_all_is_moving_data_without_privilege(build, mpi):
    record(mpi, "run", build("late_rank.c", "-g", mpi=mpi), "alltoall", 1, before=unprivileged())
    summary = report_json("summary", "run")
    moving, waiting = (sum(rank[key] for rank in summary["ranks"]) for key in ("mpi_transfer_s", "mpi_wait_s"))
    call = summary["mpi_calls"][0]
    assert call["name"] == "MPI_Alltoall" and summary["stragglers"] == []
    # Ranks that lack a CPU make each other wait, and that is reported as it is.
    assert moving > waiting - 2 * sum(rank["preempted_s"] for rank in summary["ranks"])
    assert call["transfer_share"] + call["wait_share"] > 0.9 and moving > 0
    assert "shared memory" in summary["transports"][0]["name"]


def test_intel_mpi_is_understood():
    record(INTEL_MPI, "run", INTEL_MPI.tool("IMB-MPI1"), "Allreduce", "-msglog", "20:20", "-iter", "300,1000",
           "-iter_policy", "off", "-time", 1)
    call = by_name(report_json("summary", "run")["mpi_calls"])["MPI_Allreduce"]
    assert call["reduce_share"] + call["transfer_share"] + call["wait_share"] > 0.8 and call["reduce_share"] > 0


def test_the_mpi_share_of_lammps_agrees_with_pmpi(build):
    melt = next(Path("/usr/share/lammps").glob("**/in.melt"), None) or pytest.skip("lammps-examples is not installed")
    Path("in.melt").write_text(melt.read_text().replace("250", "1500"))
    timer = build("pmpi_timer.c", "-shared", "-fPIC", mpi=OPENMPI)
    result = run([*OPENMPI.mpirun(2), "mpisample", "env", f"LD_PRELOAD={timer}", need("lmp"), "-in", "in.melt",
                  "-log", "none", "-screen", "none"])
    timed = sum(float(line.split()[1]) for line in result.stdout.splitlines() if line.startswith("mpi_seconds"))
    summary = report_json("summary")
    share = timed / sum(rank["elapsed_s"] for rank in summary["ranks"])
    # Time without a CPU is given to the nearest sample, which may lie on the other side of a call's edge.
    preempted = sum(rank["preempted_s"] / rank["elapsed_s"] for rank in summary["ranks"]) / 2
    assert summary["mpi_share"] == pytest.approx(share, abs=0.03 + preempted / 2)


@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_views_hide_fortran_bindings_and_a_script_does_not_count(build, mpi):
    record(mpi, "run", "sh", "-c", '"$0"; true', build("late_rank_fortran.f90", mpi=mpi))
    user, inner, expert = (collapse("--view", view, "run") for view in ("user", "mpi", "expert"))
    assert user.total == expert.total
    waits = [frames for frames, _ in user.stacks if "MPI_Allreduce" in frames]
    assert waits and all(frames[-1] == "MPI_Allreduce" and frames[-2] in ("main", "MAIN__") for frames in waits)
    assert inner.count_if(lambda frames: frames[1] == "MPI_Allreduce") == user.count("MPI_Allreduce")
    assert inner.count("main") == 0
    waiter = report_json("summary", "run")["ranks"][0]
    assert waiter["mpi_wait_s"] > 0.2
    assert sum(waiter[state] for state in STATES) == pytest.approx(waiter["elapsed_s"], rel=0.1)


def test_the_summary_is_the_default_and_fits_a_screen(late):
    text = report(late(OPENMPI, "compute")).stdout
    assert "Rank 1 is a straggler" in text and "0 truncated" in text and len(text.splitlines()) <= 60


def test_the_call_graph_passes_through_plug_ins(late):
    folder = late(OPENMPI, "compute")
    functions = by_name(report_json("callgraph", folder)["functions"])
    assert by_name(functions["extra_work"]["callers"])["main"]["total_s"] == functions["extra_work"]["total_s"]
    assert any(functions[callee["name"]]["module"] == "mca_btl_vader.so"
               for callee in functions["opal_progress"]["callees"])
    assert "called by  main" in report("callgraph", "--function", "extra_w", folder).stdout
    assert "no function" in report("callgraph", "--function", "absent", folder, status=1).stderr


def test_source_lines_are_found_after_a_move(build):
    Path("new").mkdir()
    shutil.copy(PROGRAMS / "late_rank.c", "new")
    record(MPICH, "run", build("late_rank.c", "-g", f"-fdebug-prefix-map={PROGRAMS}=/old", mpi=MPICH), "compute", 0.3)
    assert "--source-map" in report("source", "extra_work", "run").stderr
    for remedy in (["--source-map", "/old=new"], ["--source-dir", "new"]):
        lines = report_json("source", "extra_work", *remedy, "run")["functions"][0]["lines"]
        assert "The hot line" in max(lines, key=lambda line: line["self_s"])["text"]
    assert "-g" in report("source", "MPI_Allreduce", "run", status=1).stderr


def test_diff_shows_what_changed(late):
    before, after = late(MPICH, "compute"), late(MPICH, "sleep")
    change = report_json("diff", "--time", "wall", before, after)
    functions = by_name(change["functions"])
    assert functions["extra_work"]["total_change_s"] < -1 and functions["extra_sleep"]["total_change_s"] > 1
    assert by_name(change["states"], "state")["blocked"]["change_s"] > 0.4
    folded = report("diff", "--folded", before, after).stdout
    counts = [[int(count) for count in line.split()[-2:]] for line in folded.splitlines()]
    assert [sum(side) for side in zip(*counts)] == [collapse(before).total, collapse(after).total]
    assert "MPI_Allreduce" in run(flamegraph_pl(), stdin_text=folded).stdout


def test_folded_files_can_be_compared():
    Path("a").write_text("app;main;f 5\napp;main;g 1\n")
    Path("b").write_text("new;main;f 2\n")
    assert report("diff", "--folded", "a", "b").stdout == "new;main;f 5 2\nnew;main;g 1 0\n"
    assert report_json("diff", "a", "b")["functions"][0]["self_change_events"] == -3


@pytest.mark.parametrize("arguments, status", [
    (["--no-such-option"], 2), (["export", "--format", "gif"], 2), (["diff", "a"], 2), (["--top", "0"], 2),
    (["source", "f", "--source-map", "a"], 2), ([], 1), (["html", "absent"], 1)])
def test_bad_input_is_refused(arguments, status):
    result = report(*arguments, status=status)
    assert result.stdout == "" and result.stderr.startswith("mpisample-report: ")


@pytest.mark.parametrize("typed, meant", [("sumary", "summary"), ("call-graph", "callgraph"), ("HTML", "html"),
                                          ("grpah", "graph"), ("call", "calls")])
def test_a_mistyped_subcommand_gets_a_suggestion(typed, meant):
    assert f"Did you mean '{meant}'?" in report(typed, "--json", status=2).stderr


def test_a_path_is_not_taken_for_a_mistyped_subcommand():
    Path("sumary").mkdir()
    for path in ("sumary", "./dif", "absent"):
        message = report(path, status=1).stderr
        assert path in message and "Did you mean" not in message
