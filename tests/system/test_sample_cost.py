"""What a sample costs is bounded, at any depth of stack, and the profile is right all the same."""

import pytest

from harness import PROGRAMS, run
from recording import RATE, highest_rates, in_order, record
from test_python import VERSIONS, python, python_names

TOO_DEEP = "[truncated: too deep]"


@pytest.fixture(params=["default", "-F 999", "-F 4000", "timers", "--engine ring"])
def way(request, build):
    """Records a command in each way that a sample can be triggered."""
    if request.param == "timers":
        return lambda *command: record(*command, before=[build("record/without_perf.c")])
    options = [] if request.param == "default" else request.param.split()
    return lambda *command: record(*options, *command)


def is_deep(frames):
    return "left" in frames or "right" in frames


def test_deep_stacks_that_all_differ_are_read_seldom_and_keep_their_share(build, way):
    result, profile = way(build("record/depths.c"), 8000, 4500, 200, "new")
    shallow_share = float(result.stdout.split()[2])
    # A ring holds 32 samples of any depth, and overflows where a busy machine keeps the wrapper waiting.
    assert profile.count("[lost]") < (0.1 if "ring" in result.args else 0.03) * profile.total
    sampled = profile.total - profile.count("[lost]")
    assert profile.count("main", "shallow") / sampled == pytest.approx(shallow_share, abs=0.06)
    assert profile.count_if(is_deep) / sampled == pytest.approx(1 - shallow_share, abs=0.06)
    for frames, _ in profile.stacks:
        if "deepest" in frames:
            assert frames.count("left") + frames.count("right") == 8000 or frames[1].startswith("[truncated")
    # Nearly every turn has a sample of the deepest stack, and no two turns have the same.
    ways_down = {tuple(frames[:frames.index("deepest")]) for frames, _ in profile.stacks if "deepest" in frames}
    assert 5 < len(ways_down) < 130


def test_system_time_keeps_its_share_under_deep_stacks(build):
    result, profile = record("-F", RATE, build("record/depths.c"), 8000, 16000, 60, "new", "calls")
    shallow_share = float(result.stdout.split()[2])
    assert profile.count("main", "shallow", "[kernel]") / profile.total == pytest.approx(shallow_share, abs=0.07)
    assert profile.count("main", "[kernel]") > 0.85 * profile.total
    assert profile.count("[lost]") < 0.03 * profile.total


def assert_halves(profile):
    """The program spends 0.3 s in each, by its own clock. A deep stack stands for many samples, so one that was read on
    the way down can take a part of the time at the bottom."""
    assert profile.count("py::at_the_top:deep.py", "py::compute:deep.py") == pytest.approx(0.3 * RATE, rel=0.1)
    assert profile.count_if(lambda frames: {"descend", "long"} & set(python_names(frames))) > 0.9 * 0.3 * RATE
    assert 0.5 * 0.3 * RATE < profile.count("py::at_the_bottom:deep.py", "py::compute:deep.py") < 1.3 * 0.3 * RATE
    assert profile.count("[lost]") < 0.03 * profile.total


@pytest.mark.parametrize("version", VERSIONS)
def test_a_deep_python_stack_is_whole_up_to_the_limit_and_marked_beyond(build, version):
    _, profile = record(python(version), PROGRAMS / "python/deep.py", 1000)
    assert_halves(profile)
    whole = ["<module>", *["descend"] * 1001, "at_the_bottom"]
    assert (profile.count_if(lambda frames: python_names(frames)[:len(whole)] == whole) ==
            profile.count("py::at_the_bottom:deep.py"))

    # Before 3.11 each Python frame also takes room on the native stack.
    depth = 10_000 if version in ("3.9", "3.10") else 200_000
    _, profile = record(python(version), PROGRAMS / "python/deep.py", depth, before=[build("record/without_perf.c")])
    assert_halves(profile)
    cut = in_order(TOO_DEEP, *["py::descend"] * 1000, "py::at_the_bottom")
    assert profile.count_if(cut) == profile.count("py::at_the_bottom:deep.py")
    assert profile.count(TOO_DEEP, "py::<module>:deep.py") == 0


def test_a_stack_that_takes_too_long_to_read_is_cut_and_marked():
    _, profile = record(python("3.11"), PROGRAMS / "python/deep.py", 4000, "long")
    assert_halves(profile)
    cut = in_order(TOO_DEEP, "py::long", "py::at_the_bottom")
    assert profile.count_if(cut) == profile.count("py::at_the_bottom:deep.py")


@pytest.mark.parametrize("microseconds", [1000, 4000])
def test_the_default_rate_is_not_in_step_with_a_loop_that_the_clock_paces(build, microseconds):
    result, profile = record(build("record/paced.c"), microseconds, 2.5)
    assert profile.count("first_half") / profile.total == pytest.approx(float(result.stdout), abs=0.08)
    assert list(highest_rates()) == ["perf_events"] and "timers" not in profile.messages


def test_a_thread_that_does_nothing_touches_no_new_page(build):
    command = [build("record/starts_threads.c"), 5000]
    alone, sampled = (int(run([*wrapper, *command]).stdout.split()[1]) for wrapper in ([], ["mpisample"]))
    assert sampled - alone < 500
