"""What needs another kernel or a clock that ignores this machine's load, and is quick. platforms.py has the rest."""

import pytest

from guest import assert_large_alltoall_has_its_system_time, assert_no_storm, in_guest
from harness import AS_NOBODY, MPICH, collapse
from recording import ENGINES, RATE


def test_short_threads_set_off_no_timer_storm(build):
    assert_no_storm(build("timer_storm.c"), "7.3", "agent", threads=400)


def test_brief_threads_keep_their_samples(build):
    """On a busy machine the kernel's ticks miss some of them."""
    job = [*AS_NOBODY, "mpisample", build("record/workloads.c"), "brief_threads"]
    assert "mpisample:" not in in_guest("7.3", job, shift=0)
    assert collapse().count("brief_thread") >= 0.85 * RATE


@pytest.mark.parametrize("engine", ENGINES)
def test_a_large_alltoall_has_its_system_time(build, engine):
    assert_large_alltoall_has_its_system_time(build, MPICH, engine, seconds=3)
