"""The page's timeline of traced calls."""

import re

from pytest import approx

from browsing import Page, amount
from browsing import (browser_fixture, opened_browser_fixture, page_of_fixture, traced_fixture,  # noqa: F401
                      traced_job_fixture)
from harness import OPENMPI, run
from reporting import report_json

MATCH_COLOUR = [0xb5, 0x17, 0x9e]


def chosen_call(page):
    """Its name, duration and start."""
    name, duration, start = re.match(r"(\S+) on .*\n(.*), from (\S+) s", page.text("#call")).groups()
    return name, amount(duration), float(start)


def described(call):
    return call["name"], approx(call["duration_s"], rel=5.1e-3), approx(call["start_s"], abs=1e-8)


def test_the_timeline_zooms_to_one_call_with_whole_texts(traced, traced_job):
    page, keys = traced, traced.keys
    labels = page.texts("#trace-labels span")
    assert [label.split(", thread ")[0] for label in labels] == ["rank 0"] * 2 + ["rank 1"] * 2
    assert len(set(labels)) == 4
    assert not page.has_colour("#trace", MATCH_COLOUR)
    page.type("#ranks", "1")
    page.type("#search", "tag 0")
    assert page.has_colour("#trace", MATCH_COLOUR) and "6 traced calls" in page.text("#matched")
    page.press(keys.ENTER, keys.ENTER)
    calls = report_json("graph", "--ranks", 1, traced_job[0])["calls"]
    call = sorted((call for call in calls if call["name"] == "MPI_Sendrecv"), key=lambda call: call["start_s"])[1]
    who, when, details, site = page.hover("#trace", 0.5, 25).split("\n")
    assert who == "MPI_Sendrecv on rank 1, thread 0" and page.text("#call").startswith(who)
    assert amount(when) == approx(call["duration_s"], rel=5.1e-3) and len(re.sub(r"\D", "", when.split()[0])) == 3
    assert details.count("tag 0") == 2 and re.fullmatch(r"called from work_outside \(.*choices.c:\d+\)", site)

    def window():
        length, start = re.search(r" in (.*), from (.*)", page.text("#trace-range")).groups()
        return amount(start), amount(length)

    start, length = window()
    assert length == approx(1.2 * call["duration_s"], rel=0.02) and page.text("#chosen") == "rank 1"
    page.drag("#trace", 0.7, 0.2)
    assert window() == (approx(start + length / 2, abs=length / 20), length)
    x, y = page.point("#trace", 0.5)
    page.browser.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseWheel", "x": x, "y": y, "deltaX": 0,
                                                              "deltaY": 120, "modifiers": 2})
    page.wait(lambda: window()[1] == approx(2 * length, rel=0.02))
    page.press(keys.UP)
    assert page.text("#call").startswith("work_outside on rank 1")
    page.press(keys.RIGHT, keys.ENTER)
    assert page.text("#call").startswith("work_rank on rank 1") and window()[1] > 0.01
    start, length = window()
    page.press("+", keys.SHIFT, keys.RIGHT)
    assert window() == approx((start + 3 * length / 8, length / 2), rel=0.02)


def test_the_longest_calls_come_one_after_another(traced, traced_job):
    page = traced
    for search, label in [("", "Longest call"), ("MPI_Sendrecv", "Longest match")]:
        calls = [call for call in report_json("graph", traced_job[0])["calls"] if search in call["name"]]
        first, second, *_ = sorted(calls, key=lambda call: -call["duration_s"])
        page.type("#search", search)
        page.click("#trace-section button", label)
        assert chosen_call(page) == described(first) and f"by length, call 1 of {len(calls)}" in page.text("#call")
        page.press("t")
        page.press("l")
        assert chosen_call(page) == described(second)
        page.click("#reset")


def test_next_match_keeps_to_the_chosen_time_and_begins_in_sight(browser, traced_job):
    folder, path = traced_job
    calls = sorted((call for call in report_json("graph", "--ranks", 1, folder)["calls"]
                    if call["name"] == "MPI_Sendrecv"), key=lambda call: call["start_s"])
    page = Page(browser, path, "ranks=1&search=MPI_Sendrecv")
    page.click("#trace-match")
    assert chosen_call(page) == described(calls[0]) and "traced call 1 of 6" in page.text("#matched")

    first = re.search(r"call=\d+", browser.current_url)[0]
    window = f"calls={calls[3]['start_s'] - 0.001:.9f}_{calls[4]['start_s'] + 0.001:.9f}"
    for key, expected in [("n", calls[3]), ("N", calls[4])]:
        page = Page(browser, path, f"ranks=1&search=MPI_Sendrecv&{first}&{window}")
        page.find("#trace").send_keys(key)
        assert chosen_call(page) == described(expected)

    page = Page(browser, path, f"ranks=1&search=MPI_Sendrecv&from={calls[3]['start_s']}&to={calls[4]['start_s']}")
    start, end = page.times()
    inside = [call for call in calls if call["start_s"] + call["duration_s"] >= start and call["start_s"] <= end]
    assert 2 <= len(inside) < len(calls) and f"{len(inside)} traced calls" in page.text("#matched")
    for call in [*inside, inside[0]]:
        page.click("#trace-match")
        assert chosen_call(page) == described(call)


def test_over_32_traced_ranks(build, page_of):
    run([*OPENMPI.mpirun(34), "mpisample", "--trace", "step_*", build("traced_loops.c"), "sleep", 2])
    page = page_of("html")
    held = re.search(r"holds the calls of ranks (\S+);", page.text("#trace-note"))[1]
    ranks = [rank["rank"] for rank in report_json("summary", "--ranks", held)["ranks"]]
    assert len(ranks) == 32
    page.script("document.getElementById('trace-window').scrollTop = 1e6")
    page.wait(lambda: page.texts("#trace-labels span")[-1] == f"rank {ranks[-1]}, thread 0")

    page.find("#trace").send_keys(page.keys.RIGHT, *[page.keys.DOWN] * 70)
    page.click("#trace-in")
    linked = Page(page.browser, page.path, page.browser.current_url.split("#")[1])
    assert f"on rank {ranks[-1]}, thread 0" in linked.text("#call") and linked.is_in_sight("#call")
    assert linked.script("const {scrollTop, scrollHeight, clientHeight} = document.getElementById('trace-window');"
                         "return scrollHeight - clientHeight - scrollTop") < 10

    lacking = min(set(range(34)) - set(ranks))
    page.type("#ranks", str(lacking))
    assert "no calls of the chosen ranks" in page.text("#trace-note")
    assert page.text("#trace-note").endswith(f"run mpisample-report html --ranks {lacking} -o rank-{lacking}.html")
