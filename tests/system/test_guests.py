"""The checks under another kernel that are quick enough for every change. platforms.py has the rest."""

import pytest

from guest import assert_no_storm, in_guest
from harness import collapse


def test_short_threads_set_off_no_timer_storm(build):
    assert_no_storm(build("timer_storm.c"), "7.3", "agent", threads=400)


def test_from_linux_7_on_only_an_option_takes_perf_events(build):
    script = """
        mpisample -o script sh -c '"$0" computes 0.2; ls -l /proc/$PPID/fd' "$0"
        for engine in auto ring; do mpisample --engine $engine -o $engine "$0" computes 0.05; done
    """
    output = in_guest("7.3", ["sh", "-c", script, build("record/workloads.c", "-static")], shift=3)
    assert "eventfd" in output and "perf_event" not in output
    assert output.count("add --engine ring") == 1 and "add --engine ring" in collapse("script").messages
    # The total also holds the program's start and end.
    assert 48 <= collapse("auto").count("[lost]") <= 80
    assert collapse("ring").count("main", "computes") == pytest.approx(50, rel=0.1)
