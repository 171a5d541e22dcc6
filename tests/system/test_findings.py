"""Findings and phases of default runs, held against the times that the program measures itself."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

from harness import DEBIAN_MPIS, SLOWNESS, run
from reporting import report_json

pytestmark = pytest.mark.parametrize("mpi", DEBIAN_MPIS)


def stood_still(command, folder):
    """Runs the command, and says whether the whole machine paused meanwhile, as a virtual one may."""
    with ThreadPoolExecutor() as pool:
        job, longest_s = pool.submit(run, command, cwd=folder), 0
        while not job.done():
            before = time.monotonic()
            time.sleep(0.02)
            longest_s = max(longest_s, time.monotonic() - before)
        job.result()
    return longest_s > 0.2 * SLOWNESS


def record_cause(folder, program, mpi, mode, step_us, seconds, work="spin", options=()):
    """Records causes.c in folder/run, and gives each rank's true seconds by function.

    Work that sleeps needs no CPU, so load cannot explain it away. A pause of the machine is a cause of its own, which
    the test did not ask for, so such a run is made again.
    """
    for _ in range(3):
        shutil.rmtree(folder / "run", ignore_errors=True)
        command = [*mpi.mpirun(2), "mpisample", "-o", "run", *options, program, mode, step_us, seconds, work]
        if not stood_still(command, folder):
            break
    return [json.loads((folder / f"truth-{rank}.json").read_text()) for rank in (0, 1)]


@pytest.fixture
def cause(work, build, mpi):
    program = build("causes.c", mpi=mpi)
    return lambda *arguments: (record_cause(work, program, mpi, *arguments), report_json("summary", "run"))


def claims(summary):
    return [(finding["kind"], finding["function"], sorted(finding["ranks"])) for finding in summary["findings"]]


def is_hidden(summary):
    """Load is an excuse only where there was some."""
    if summary["load_hid_answer"]:
        assert max(rank["preempted_s"] for rank in summary["ranks"]) > 0.04 * summary["elapsed_s"]
    return summary["load_hid_answer"]


class Load:
    """The time in which the ranks of a summary lacked a CPU."""

    def __init__(self, summary):
        self.seconds = sum(rank["preempted_s"] for rank in summary["ranks"])
        self.is_notable = self.seconds > 0.11 * summary["elapsed_s"]
        assert not self.is_notable or "lacked a CPU" in " ".join(summary["caveats"])

    def near(self, true_s, share):
        """Samples do not show in which function a rank has lacked a CPU, and a fix does not end such delays."""
        return approx(true_s, abs=share * abs(true_s) + (0.1 * self.seconds if self.is_notable else 0))


TWO_CAUSES = [("imbalance", "solve", [0]), ("imbalance", "refine", [1])]


def test_two_causes_get_their_shares(cause):
    truth, summary = cause("two", 50000, 2.5)
    assert claims(summary) == TWO_CAUSES
    solve, refine = (finding["cost_s"] for finding in summary["findings"])
    assert solve / (solve + refine) == approx(truth[0]["solve"] / (truth[0]["solve"] + truth[1]["refine"]), abs=0.05)
    assert solve == approx(truth[0]["solve"], rel=0.15)


def test_a_cause_that_no_sample_follows(cause):
    """There is one step, so refine is the last thing that rank 1 does."""
    _, summary = cause("two", 2000000, 0.1, "spin", ["-F", 200])
    assert claims(summary) == TWO_CAUSES or (claims(summary) == TWO_CAUSES[:1] and is_hidden(summary))


def test_the_main_cause_is_named_in_steps_shorter_than_a_sample(cause):
    _, summary = cause("two", 200, 2)
    assert [claim for claim in claims(summary) if claim not in TWO_CAUSES] == []
    assert is_hidden(summary) or claims(summary)[:1] == TWO_CAUSES[:1]


def test_each_phase_has_its_straggler(cause):
    truth, summary = cause("phases", 25000, 2, "sleep")
    assert claims(summary) == [("imbalance", "solve", [0, 1])]
    phases = [phase for phase in summary["phases"] if phase["stragglers"]]
    assert [phase["stragglers"] for phase in phases] == [[0], [1]]
    # The loop begins after MPI_Init and ends before MPI_Finalize, whose lengths vary.
    outside_s = summary["elapsed_s"] - truth[0]["all"]
    assert 0.85 < phases[0]["to_s"] <= phases[1]["from_s"] < 1.15 + outside_s


def test_lateness_that_rotates_is_found_though_the_totals_are_even(cause):
    truth, summary = cause("rotating", 50000, 1.5, "sleep")
    assert claims(summary) == [("imbalance", "solve", [0, 1])]
    assert summary["efficiency"]["load_balance"] > 0.9
    # In each step one rank works for 2 parts of time and the other for 1, and then waits for 1.
    assert summary["findings"][0]["cost_s"] == approx((truth[0]["solve"] + truth[1]["solve"]) / 3, rel=0.25)


def test_ranks_that_start_together_do_not_work_one_after_another(cause):
    _, summary = cause("alternating", 50000, 1.2, "sleep")
    assert claims(summary) == [("imbalance", "solve", [0, 1])]


def test_like_stretches_before_one_call_are_told_apart(cause):
    truth, summary = cause("wrapper", 60000, 2)
    assert claims(summary) == [("imbalance", "refine", [1])]
    assert summary["findings"][0]["saves_s"] == Load(summary).near((truth[1]["refine"] - truth[0]["refine"]) / 2, 0.3)


def test_ranks_that_work_one_after_another(cause):
    truth, summary = cause("serial", 50000, 1.5, "sleep")
    assert claims(summary) == [("serial", "solve", [0, 1])] and summary["stragglers"] == []
    assert summary["findings"][0]["saves_s"] == approx(truth[0]["solve"], rel=0.2)
    assert summary["efficiency"]["serialisation"] == approx(0.5, abs=0.1)


def assert_whole_or_partly_hidden(summary, found_s, true_s):
    """A wait for progress passes for transfer where the waiting rank then lacks a CPU."""
    assert found_s == approx(true_s, rel=0.2) or (found_s < true_s and is_hidden(summary))


def test_a_send_without_progress(cause):
    truth, summary = cause("progress", 80000, 1.5, "sleep")
    if is_hidden(summary) and not summary["findings"]:
        return
    assert claims(summary) == [("late_progress", "solve", [0])]
    assert_whole_or_partly_hidden(summary, summary["findings"][0]["saves_s"], truth[0]["solve"])


def test_a_sender_that_is_late_anyway_has_too_much_work(cause):
    truth, summary = cause("busy-sender", 80000, 1.5, "sleep")
    causes = [("imbalance", "solve", [0]), ("imbalance", "refine", [0])]
    assert claims(summary) == causes or (claims(summary) in (causes[1:], causes[::-1]) and is_hidden(summary))
    for finding in summary["findings"]:
        assert_whole_or_partly_hidden(summary, finding["cost_s"], truth[0][finding["function"]])


def test_a_loop_bound_by_latency(cause):
    truth, summary = cause("latency", 1, 1.5)
    assert summary["stragglers"] == []
    if is_hidden(summary) and not summary["findings"]:
        return
    assert claims(summary) == [("latency", "agree", [0, 1])] and "MPI_Allreduce" in summary["findings"][0]["text"]
    assert 0.25 * truth[0]["all"] < summary["findings"][0]["saves_s"] < 1.05 * truth[0]["all"]


def test_one_delay_late_in_a_run_of_short_steps(cause):
    truth, summary = cause("stall", 200, 4)
    assert claims(summary) == [("imbalance", "refine", [1])]
    assert summary["findings"][0]["cost_s"] == approx(truth[1]["refine"], rel=0.2)
    [phase] = [phase for phase in summary["phases"] if phase["stragglers"]]
    assert phase["stragglers"] == [1] and phase["from_s"] > 2.8
    assert phase["to_s"] - phase["from_s"] == approx(truth[1]["refine"], abs=0.2)


@pytest.mark.parametrize("mode", ["io", "fence", "pscw", "persistent", "neighbours"])
def test_a_late_rank_is_found_behind_each_kind_of_call(cause, mode):
    truth, summary = cause(mode, 100000, 1.2)
    early, late = (rank["solve"] for rank in truth)
    assert claims(summary) == [("imbalance", "solve", [1])] and summary["stragglers"] == [1]
    assert summary["findings"][0]["cost_s"] == approx(late - early, rel=0.2)
    # I/O is useful time, and takes long on a busy disk. The late rank never waits, so the rest of its time is I/O.
    io = truth[1]["all"] - late if mode == "io" else 0
    assert summary["efficiency"]["load_balance"] == approx(((early + late) / 2 + io) / (late + io), abs=0.07)


def test_a_rank_that_crashed(build, mpi):
    job = run([*mpi.mpirun(2), "mpisample", build("causes.c", mpi=mpi), "crash", 300000, 60, "spin"], status=None)
    assert job.returncode != 0
    summary = report_json("summary")
    [finding] = summary["findings"]
    assert (finding["kind"], finding["ranks"], finding["saves_s"]) == ("rank_died", [1], None)
    assert "SIGSEGV" in finding["text"] and "SIGSEGV" in summary["verdict"]


@pytest.mark.parametrize("step_us", [50000, 200])
def test_a_healthy_job_has_no_finding(cause, step_us):
    _, summary = cause("healthy", step_us, 1.2)
    assert claims(summary) == [] and summary["stragglers"] == []
    assert [phase["stragglers"] for phase in summary["phases"]] == [[]]
