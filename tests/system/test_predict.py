"""Predictions and the critical path, held against the times that the program measures itself."""

import pytest
from pytest import approx

from harness import DEBIAN_MPIS, OPENMPI, collapse, run
from reporting import report, report_json
from test_findings import Load, record_cause


class Recorded:
    """A run of causes.c. `truth` has each rank's seconds by function."""

    def __init__(self, folder, program, mpi, *arguments, options=()):
        self.truth = record_cause(folder, program, mpi, *arguments, options=options)
        self.path = folder / "run"
        self.load = Load(report_json("summary", "--no-blame", self.path))
        self.near = self.load.near

    def saves_s(self, *changes):
        answer = report_json("predict", *changes, self.path)
        assert answer["predicted_s"] == approx(answer["elapsed_s"] - answer["saves_s"])
        # Windows differ by the time that ranks lacked a CPU in them, and an honest error has to show that.
        assert 0 <= answer["error_s"] < 0.15 * answer["elapsed_s"] + self.load.seconds
        assert not self.load.is_notable or "lacked a CPU" in " ".join(answer["caveats"])
        return answer["saves_s"]


@pytest.fixture(scope="module", params=DEBIAN_MPIS)
def mpi(request):
    return request.param


@pytest.fixture(scope="module")
def two(tmp_path_factory, build, mpi):
    """Rank 0 alone runs solve, then rank 1 alone runs refine. Both run common before each."""
    return Recorded(tmp_path_factory.mktemp("two"), build("causes.c", mpi=mpi), mpi, "two", 200000, 2, "spin")


@pytest.fixture(scope="module")
def hidden(tmp_path_factory, build, mpi):
    """Rank 1 runs solve while rank 0 runs refine for half as long."""
    return Recorded(tmp_path_factory.mktemp("hidden"), build("causes.c", mpi=mpi), mpi, "hidden", 200000, 1.5, "spin")


@pytest.mark.parametrize("factor", [2, 10, 0.5])
def test_a_function_that_all_wait_for(two, factor):
    assert two.saves_s("--faster", f"solve={factor}") == two.near(two.truth[0]["solve"] * (1 - 1 / factor), 0.1)


def test_a_factor_of_one_changes_nothing(two):
    assert two.saves_s("--faster", "solve=1") == approx(0, abs=0.005)


def test_a_balanced_function(two):
    assert two.saves_s("--balance", "solve") == two.near(two.truth[0]["solve"] / 2, 0.15)


def test_changes_combine(two):
    solve, refine = two.truth[0]["solve"], two.truth[1]["refine"]
    assert two.saves_s("--faster", "solve=2", "--faster", "refine=4") == two.near(solve / 2 + refine * 3 / 4, 0.1)
    assert two.saves_s("--faster", "solve=2", "--balance", "solve") == two.near(solve * 3 / 4, 0.1)


def test_work_that_nobody_waits_for_saves_nothing(hidden):
    assert hidden.saves_s("--faster", "refine=10") == approx(0, abs=0.1 * hidden.truth[0]["refine"])


def test_a_gain_ends_where_another_rank_is_the_last(hidden):
    assert hidden.saves_s("--faster", "solve=100") == approx(hidden.truth[1]["solve"] - hidden.truth[0]["refine"],
                                                             rel=0.15)


def test_an_ideal_network_does_not_cure_imbalance(hidden):
    # A rank that lacks a CPU inside MPI looks like a slow network, so allow for all that is not work.
    late = hidden.truth[1]
    assert 0 <= hidden.saves_s("--ideal-network") < late["all"] - late["solve"] + 0.05


def test_an_ideal_network_cures_latency(work, build, mpi):
    loop = Recorded(work, build("causes.c", mpi=mpi), mpi, "latency", 1, 1.2, "spin")
    # Waiting for a rank that lacks a CPU is not the network's fault.
    all_s = loop.truth[0]["all"]
    assert max(0, 0.4 * (all_s - loop.load.seconds)) < loop.saves_s("--ideal-network") < 1.05 * all_s


def test_a_poll_between_pieces_of_work_needs_nobody(work, build, mpi):
    loop = Recorded(work, build("causes.c", mpi=mpi), mpi, "overlap", 200000, 1.2, "spin")
    path = collapse("--critical-path", loop.path)
    assert path.count("refine") < 0.05 * path.count("solve")


def test_the_text_says_what_changes(two):
    text = " ".join(report("predict", "--faster", "solve=2", "--ideal-network", two.path).stdout.split())
    assert "With solve 2 times as fast and an ideal network, the run would take" in text and "That saves" in text


@pytest.mark.parametrize("changes, status, message", [
    ([], 2, "predict needs a change"),
    *((["--faster", text], 2, "FUNCTION=FACTOR") for text in ["solve", "=2", "solve=0", "solve=-2", "solve=nan",
                                                              "solve=twice"]),
    (["--faster", "absent=2"], 1, "no sample is in a function called 'absent'"),
    (["--balance", "absent"], 1, "no sample is in a function called 'absent'")])
def test_bad_changes_are_explained(two, changes, status, message):
    result = report("predict", *changes, two.path, status=status)
    assert message in result.stderr and result.stdout == ""


def test_a_run_without_calls_allows_no_prediction(work, build):
    bare = Recorded(work, build("causes.c", mpi=OPENMPI), OPENMPI, "two", 50000, 0.2, "spin", options=["--no-partners"])
    assert "a prediction needs" in report("predict", "--ideal-network", bare.path, status=1).stderr


def test_the_critical_path_changes_ranks(two):
    path = collapse("--critical-path", two.path)
    true_s = {"solve": two.truth[0]["solve"], "refine": two.truth[1]["refine"], "common": two.truth[0]["common"]}
    counts = {function: path.count(function) for function in true_s}
    all_s = sum(true_s.values())
    for function, seconds in true_s.items():
        assert all_s * counts[function] / sum(counts.values()) == two.near(seconds, 0.05 * all_s / seconds), function
    assert not two.load.is_notable or "lacked a CPU" in run(["mpisample-collapse", "--critical-path", two.path]).stderr


def test_the_critical_path_leaves_out_waiting_and_hidden_work(hidden):
    everything, path = collapse(hidden.path), collapse("--critical-path", hidden.path)
    assert everything.count("refine") > 0.2 * everything.count("solve") > 0
    assert path.count("refine") < 0.05 * path.count("solve")
    assert path.count("MPI_Allreduce") < 0.2 * path.count("solve")
