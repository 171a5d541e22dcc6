"""A busy thread with a shallow stack is sampled by copies. The profile must be as true as with signals."""

import pytest

from harness import PROGRAMS, ROOT, collapse, run, unprivileged
from recording import RATE, record, whole_share

COPIES = PROGRAMS / "record/starts_with_copies.c"
# Ticks come at least 100 times a second, and one may be late.
BETWEEN_TICKS = 2 * RATE // 100


@pytest.fixture
def workloads(build):
    return build("record/workloads.c", COPIES)


@pytest.mark.parametrize("before", [[], unprivileged()], ids=["as is", "unprivileged"])
def test_known_shares_and_their_total(workloads, before):
    result, profile = record(workloads, "shares", before=before)
    for name, share in [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)]:
        assert profile.count("main", "shares", name) / profile.count("main") == pytest.approx(share, abs=0.02)
    assert profile.total == pytest.approx(float(result.stdout.split()[0]) * RATE, rel=0.03)
    assert whole_share(profile) > 0.998


def test_user_system_and_blocked_time_each_have_their_stack(workloads):
    _, profile = record(workloads, "three_states", before=unprivileged(), time_kind="wall")
    assert profile.count("main", "computes") - profile.count("computes", "[blocked]") == pytest.approx(RATE, rel=0.1)
    assert profile.count("main", "reads", "[kernel]") == pytest.approx(RATE, rel=0.1)
    assert profile.count("main", "sleeps", "[blocked]") == pytest.approx(RATE, rel=0.15)


def test_a_stack_that_outgrows_the_copies_is_marked_for_one_tick_and_then_whole(workloads):
    _, profile = record(workloads, "two_callers", 0.5)
    assert profile.count("first_caller", "leaf_of_second") + profile.count("second_caller", "leaf_of_first") == 0
    cut = profile.count("[truncated: stack copy ended]", "large_frame")
    assert cut <= BETWEEN_TICKS
    assert profile.count("main", "large_frame") == profile.count("large_frame") - cut > 0.45 * RATE


@pytest.mark.parametrize("workload,function", [
    ("masked", "computes"), ("without_descriptors", "computes"), ("handles_signal", "in_handler"),
    ("coroutine", "computes"), ("family", "in_child"), ("family", "in_thread"), ("deep", "computes")])
def test_awkward_places(workloads, workload, function):
    _, profile = record(workloads, workload, 0.3, before=unprivileged())
    assert profile.count(function) == pytest.approx(0.3 * RATE, rel=0.1)
    assert profile.truncated() <= BETWEEN_TICKS


def test_copies_that_nobody_reads_in_time_are_counted_as_lost(workloads):
    result, profile = record(workloads, "masked_by_system_call", 0.5)
    assert profile.count("computes") + profile.count("[lost]") == pytest.approx(0.5 * RATE, rel=0.1)
    assert profile.total == pytest.approx(float(result.stdout.split()[0]) * RATE, rel=0.03)


def test_after_seldom_readings_system_time_finds_its_stack_again(workloads):
    _, profile = record(workloads, "three_states", 3)
    assert profile.count("main", "computes") == pytest.approx(3 * RATE, rel=0.03)
    assert profile.count("main", "reads", "[kernel]") == pytest.approx(3 * RATE, rel=0.05)
    assert profile.count("[lost]") + profile.truncated() < 0.01 * profile.total


def test_at_a_low_rate_a_long_call_keeps_its_system_time(workloads):
    _, profile = record("-F", 99, workloads, "long_calls", 1.5)
    assert profile.count("long_calls") == pytest.approx(1.5 * 99, rel=0.12)
    assert profile.count("[lost]") < 10


@pytest.fixture
def libraries(build):
    return [build("record/plugin.c", "-shared", "-fPIC", f"-DBUSY={name}") for name in ("first_one", "other_one")]


@pytest.mark.parametrize("binding", ["plain", "deep"])
def test_libraries_that_are_unloaded_past_dlclose_do_no_harm(build, libraries, binding):
    _, profile = record(build("record/unloads_unseen.c"), binding, *libraries)
    assert profile.count("in_first", "other_one") + profile.count("in_second", "first_one") == 0
    assert profile.count("in_first", "first_one") > 0.15 * RATE


def test_a_destructor_with_a_priority_keeps_its_names(build):
    libraries = [build("record/plugin.c", PROGRAMS / "record/slow_farewell.c", "-shared", "-fPIC", f"-DBUSY={name}")
                 for name in ("first_one", "other_one")]
    _, profile = record(build("record/swaps_library.c"), *libraries)
    assert profile.count("other_one") == 0
    assert profile.count("dlclose", "first_one") == pytest.approx(1.7 * RATE, rel=0.05)


def test_libraries_that_glibc_unloads_by_itself_do_no_harm(build):
    _, profile = record(build("record/unloads_unseen.c"), "iconv")
    assert profile.count("main", "convert", "gconv") > 0 == profile.count("[truncated: code outside any file]")


def test_a_library_that_is_closed_under_waiting_copies_lends_them_no_names(build, libraries):
    result, profile = record(build("record/closes_under_thread.c"), *libraries)
    assert len(set(result.stdout.split())) == 1
    assert profile.count("in_first", "other_one") + profile.count("in_second", "first_one") == 0
    assert profile.count("in_first", "first_one") > 0.05 * RATE - BETWEEN_TICKS
    assert profile.count("in_second", "other_one") == pytest.approx(0.05 * RATE, rel=0.2)


def test_copies_stay_on_their_side_of_a_region_or_pause(build):
    record(build("record/late_region.c", f"-I{ROOT}/include"))
    inside = collapse("--region", "late")
    assert inside.count("before") + inside.count("after") == 0
    assert inside.count("within") == pytest.approx(0.1 * RATE, rel=0.15)
    whole = collapse()
    assert whole.count("while_paused") == 0
    assert whole.count("before") + whole.count("after") == pytest.approx(0.2 * RATE, rel=0.1)


@pytest.mark.parametrize("before,options", [([], ["--engine", "agent"]), (["prlimit", "--memlock=65536"], []),
                                            ([], ["--trace", "main"])], ids=["agent", "little to lock", "tracing"])
def test_where_no_ring_may_be_locked_signals_go_on(workloads, before, options):
    run([*before, "mpisample", *options, workloads, "computes"], env={"PATIENCE_SECONDS": "2.5"}, status=3)
    assert collapse().count("await_copies") == pytest.approx(2.5 * RATE, rel=0.05)
