"""The checks under another kernel that are quick enough for every change. platforms.py has the rest."""

from guest import assert_no_storm


def test_short_threads_set_off_no_timer_storm(build):
    assert_no_storm(build("timer_storm.c"), "7.3", "agent", threads=400)
