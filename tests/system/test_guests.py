"""The checks under other kernels that are quick enough for every change. platforms.py has the rest."""

import pytest

from guest import assert_no_storm, in_guest
from harness import collapse


def test_short_threads_set_off_no_timer_storm(build):
    assert_no_storm(build("timer_storm.c"), "7.3", "agent", threads=400)


@pytest.mark.parametrize("kernel,expected", [("6.1", ["1", "1", "1"]), ("7.3", ["0", "0", "1"])])
def test_from_linux_7_on_only_an_option_takes_perf_events(kernel, expected):
    job = 'i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done; ls -l /proc/$PPID/fd | grep -c perf_event'
    script = 'for rate in auto 99 999; do mpisample -F $rate sh -c "$0"; done; true'
    assert in_guest(kernel, ["sh", "-c", script, job], shift=0).split() == expected


def test_from_linux_7_on_a_static_program_gets_the_ring_on_request(build):
    script = """for engine in auto ring; do mpisample --engine $engine -o $engine "$0" computes 0.05; done
                mpisample -o script sh -c '"$0" computes 0.2; true' "$0" """
    output = in_guest("7.3", ["sh", "-c", script, build("record/workloads.c", "-static")], shift=3)
    assert output.count("add --engine ring") == 1
    assert collapse("ring").count("main", "computes") == pytest.approx(50, rel=0.1)
    assert collapse("auto").count("[lost]") == pytest.approx(50, rel=0.2)
    assert "add --engine ring" in collapse("script").messages
