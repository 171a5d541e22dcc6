"""What the tests of the wrapper share."""

import json
import os
import time
from pathlib import Path

import pytest

from harness import TESTS, collapse, need, run

ENGINES = ["agent", "ring"]
RATE = 999
ALLTOALL = "../../examples/alltoall.c"


def record(*command, before=(), time_kind="cpu", **options):
    """Runs `mpisample COMMAND...`, and gives its result and its profile."""
    result = run([*before, "mpisample", *command], **options)
    return result, collapse("--time", time_kind)


def highest_rates(*folder):
    """What really took the newest run's samples, as in {"perf_events": 999}."""
    summary = json.loads(run(["mpisample-report", "summary", "--json", "--no-blame", *folder]).stdout)
    return {row["by"]: row["highest_hz"] for row in summary["sampling"]}


def tick_rate():
    coarse_monotonic_clock = 6
    return round(1 / time.clock_getres(coarse_monotonic_clock))


def with_slurm(*command):
    need("slurmctld")
    if os.geteuid() != 0:
        pytest.skip("a throwaway Slurm needs root")
    return [TESTS / "with-slurm", *command]


def in_order(*patterns):
    """Accepts a stack that has frames which begin with these texts, in this order."""
    def accept(frames):
        rest = iter(frames)
        return all(any(frame.startswith(pattern) for frame in rest) for pattern in patterns)
    return accept


def whole_share(profile):
    """Of the samples that have a stack at all."""
    sampled = profile.count_if(lambda frames: frames[1] not in ("[kernel]", "[lost]"))
    return 1 - profile.truncated() / sampled


def messages(result):
    return [line for line in result.stderr.splitlines() if line.startswith("mpisample:")]


def sample_files(folder="."):
    return sorted(Path(folder).rglob("*.mps"))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def state_of(pid):
    """The letter that ps would show, or None."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]
    except OSError:
        return None


def children_of(pid):
    return [int(child) for task in Path(f"/proc/{pid}/task").iterdir()
            for child in (task / "children").read_text().split()]
