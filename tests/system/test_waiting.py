"""Blame that follows the calls to the first cause, from default runs of real MPIs."""

import pytest

from harness import MPICH, OPENMPI, collapse, run
from reporting import YIELDING, report_json

WAYS = [(OPENMPI, "blocking"), (MPICH, "requests")]


@pytest.fixture
def waits(build):
    def summary_of(mpi, mode, calls, *options):
        run([*mpi.mpirun(4), "mpisample", *options, build("waits.c", mpi=mpi), mode, calls, 50000, 1.5], env=YIELDING)
        return report_json("summary")

    return summary_of


@pytest.mark.parametrize("mode", ["groups", "chain", "slow_master"])
@pytest.mark.parametrize("mpi, calls", WAYS)
def test_the_first_cause_is_named(waits, mpi, calls, mode):
    summary = waits(mpi, mode, calls)
    assert summary["stragglers"] == [0], summary["verdict"]
    blame, row = collapse("--blame"), next(row for row in summary["blame"] if row["function"] == "culprit")
    assert row["share"] <= blame.count("culprit") / blame.total + 1e-6
    # On a busy machine some sleeps are not seen, and have no function.
    assert blame.count("culprit") > 0.7 * blame.count("main")


@pytest.mark.parametrize("mpi, calls", WAYS)
def test_a_healthy_master_has_no_straggler(waits, mpi, calls):
    summary = waits(mpi, "master", calls)
    assert summary["stragglers"] == [] and "any source" in summary["verdict"]
    assert not report_json("hang")["hung"]


def test_a_traced_run_has_partners_too(waits):
    assert waits(OPENMPI, "groups", "requests", "--trace-mpi")["stragglers"] == [0]


def test_without_partners_no_group_is_taken_for_stragglers(waits):
    summary = waits(OPENMPI, "groups", "blocking", "--no-partners")
    assert summary["stragglers"] == [] and any("only what ran meanwhile" in text for text in summary["caveats"])


def test_a_default_run_defines_no_mpi_name(area):
    assert "mpi_" not in run(["nm", "-D", area / "lib/mpisample/libmpisample-agent.so"]).stdout.lower()
