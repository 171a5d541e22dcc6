"""Time stands where it passed, at any rate and on loaded cores."""

import json
import os
from pathlib import Path

import pytest

from harness import collapse, need, run, start, unprivileged
from recording import ENGINES, RATE, messages, record

ONE_CPU = ["taskset", "-c", min(os.sched_getaffinity(0))]


@pytest.fixture
def workloads(build):
    return build("record/workloads.c")


@pytest.fixture
def load():
    rival = start([*ONE_CPU, "sh", "-c", "while :; do :; done"])
    yield
    rival.kill()
    rival.wait()


def window(begin, end):
    return collapse("--time", "wall", "--threads", "main", "--from", f"{begin:.3f}", "--to", f"{end:.3f}")


@pytest.mark.parametrize("engine", ENGINES)
def test_every_window_holds_its_own_length(workloads, load, engine):
    result, _ = record("--engine", engine, "-F", RATE, workloads, "all_states", 0.8, before=[*ONE_CPU, *unprivileged()])
    elapsed = float(result.stdout.split()[1])
    totals = [window(step / 10, step / 10 + 0.1).total for step in range(int(elapsed * 10))]
    assert len(totals) > 15 and all(abs(total - 100) <= 15 for total in totals), totals


def test_a_sleep_after_a_long_computation_does_not_go_to_the_next(workloads):
    result, profile = record(workloads, "all_states", 1.3, time_kind="wall")
    began = {name: float(at) for name, at in map(str.split, result.stderr.splitlines())}
    for sleep, following in [("first_sleep", "second_sleep"), ("second_sleep", "reads")]:
        assert profile.count(sleep) <= (began[following] - began[sleep]) * RATE + 15
    assert profile.count("second_sleep", "[blocked]") > 100


@pytest.mark.parametrize("engine", ENGINES)
def test_a_thread_that_never_sleeps_is_never_asleep(workloads, load, engine):
    _, profile = record("--engine", engine, workloads, "computes", 0.5, before=ONE_CPU, time_kind="wall")
    assert profile.count("computes", "[waiting for a CPU]") > 0.3 * RATE
    assert profile.count("computes", "[blocked]") == profile.count("computes", "[waiting for a CPU]")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_rate_that_no_node_bears_is_lowered_and_counts_keep_their_unit(workloads, engine):
    result, profile = record("--engine", engine, "-F", 50000, workloads, "computes", 0.3)
    assert "less often than asked" in messages(result)[0]
    assert profile.count("computes") == pytest.approx(0.3 * 50000, rel=0.1)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_default_rate_falls_and_counts_keep_their_unit(workloads, engine):
    # A sleep gives no samples, and so leaves the rate as it is.
    _, profile = record("--engine", engine, "sh", "-c", 'sleep 1.5; exec "$0" flickers 3', workloads)
    assert profile.count("flickers") == pytest.approx(3 * RATE, rel=0.05)
    run(["mpisample-report", "export", "--format", "speedscope", "-o", "samples.json"])
    # The export joins samples in a row that have the same stack.
    weights = [round(weight * RATE / 1e9)
               for weight in json.loads(Path("samples.json").read_text())["profiles"][-1]["weights"]]
    assert sum(weight <= 2 for weight in weights[:100]) > 30
    later = [weight for weight in weights[-100:] if weight > 2]
    assert sum(abs(weight - 7.38 * round(weight / 7.38)) < 1 for weight in later) > 0.9 * len(later) > 35
    assert sum(later) > 0.9 * sum(weights[-100:])


def test_threads_shorter_than_a_period_get_their_share(workloads):
    _, profile = record(workloads, "tiny_threads")
    assert profile.count("tiny_thread") + profile.count("[lost]") > 0.8 * 3000 * 0.0005 * RATE
    assert profile.count("tiny_thread") > 0.25 * profile.total


def test_the_dynamic_linkers_time_stands_under_its_entry():
    _, profile = record(need("lmp"), "-h")
    [(frames, count)] = [each for each in profile.stacks if each[0][0] == "lmp" and each[0][-1] == "[start-up]"]
    assert len(frames) == 3 and count >= 5
