"""The fields, keys, search and address with which a page's reader chooses."""

import re

import pytest
from pytest import approx

from browsing import FIRST, SECOND, Page, amount
from browsing import (browser_fixture, late_job_fixture, opened_browser_fixture, page_fixture,  # noqa: F401
                      traced_fixture, traced_job_fixture)


def assert_covers(page, start, end):
    """The chosen time is the least that the page can show of this range."""
    data = page.data()
    step = (data["picture"]["to_ns"] - data["picture"]["from_ns"]) / data["cells"]["columns"] / 1e9
    first, last = page.times()
    assert start - step < first <= start and end <= last < end + step and page.text("#problem") == ""


def test_every_choice_is_in_the_address_and_can_be_undone(traced):
    page, keys = traced, traced.keys
    steps = [lambda: page.click("#rank-labels button", "rank 1"), lambda: page.drag("#picture", 0.05, 0.97),
             lambda: page.show("expert"), lambda: page.click("#measures [value=cpu]"),
             lambda: page.click(".frame", "main"), lambda: page.click("#functions button", "work_rank"),
             lambda: page.click("#trace-in"), lambda: page.find("#trace").send_keys(keys.RIGHT),
             lambda: page.type("#search", "work &#")]
    states = [page.state()]
    for step in steps:
        step()
        assert page.state() != states[-1]
        states.append(page.state())
    page.wait(lambda: "work+%26%23" in page.browser.current_url)
    link = page.browser.current_url
    page.browser.refresh()
    assert page.state() == states[-1]
    page.browser.back()
    page.wait(lambda: page.state() == states[-2])
    page.browser.forward()
    page.wait(lambda: page.state() == states[-1])

    page.click("#reset")
    assert page.state() == states[0] and "#" not in page.browser.current_url
    for state in reversed(states):
        page.press(keys.ESCAPE)
        assert page.state() == state
    assert Page(page.browser, page.path, link.split("#")[1]).state() == states[-1]


def test_a_wrong_address_gets_words(browser, late_job):
    page = Page(browser, late_job[1], "ranks=7&view=mpi&zoom=99999999&from=x&calls=2_1&constructor=1")
    assert "ranks=7 and zoom=99999999 and from=x and calls=2_1 and constructor=1" in page.text("#problem")
    assert page.text("#views [aria-pressed=true]") == "MPI" and page.text("#chosen") == "all ranks"


def test_a_wrong_rank_list_gets_words_and_leaves_nothing_half_typed(page):
    for typed, words in [("12", "no rank 12: this page has ranks 0-1"), ("0,5", "no rank 5"), ("0-9", "no rank 9"),
                         ("1-0", "backwards"), ("1;", "not a list")]:
        page.type("#ranks", typed)
        assert words in page.text("#problem") and page.text("#chosen") == "all ranks"
    page.type("#ranks", "0" + page.keys.ENTER)
    assert page.text("#problem") == "" and SECOND not in page.frames()
    page.type("#ranks", "17")
    assert "Still showing rank 0" in page.text("#problem") and page.text("#chosen") == "rank 0"
    page.press(page.keys.ESCAPE)
    assert page.text("#problem") == "" and page.find("#ranks").get_property("value") == "0"


def test_a_time_range_by_pointer_and_keys(page):
    keys = page.keys
    assert page.text(".scope").strip() == ""
    page.drag("#picture", 0.3, 0.6)
    dragged = page.text("#chosen")
    page.click("#picture")
    assert page.text("#chosen") == dragged != "all ranks"
    assert len(page.texts(".scope")) == 1 + len(page.texts("#tables h2"))
    assert all("not for your choice" in text for text in page.texts(".scope"))

    page.type("#from", "100ms" + keys.TAB)
    page.type("#to", "0.5" + keys.ENTER)
    start, end = page.times()
    assert (start, end) == approx((0.1, 0.5), abs=0.03)
    for typed, words in [("soon", "not a time"), ("0.01", "begin before")]:
        page.type("#to", typed + keys.ENTER)
        assert words in page.text("#problem") and page.times() == [start, end]
    page.tab_to("#picture")
    page.press("+")
    narrower = page.times()
    assert start < narrower[0] < narrower[1] < end
    page.press(keys.RIGHT)
    assert page.times()[0] > narrower[0]


def test_both_time_fields_are_read_together_and_as_typed(page):
    for start, end in [(0.1, 0.2), (0.3, 0.4), (0.05, 0.06), (0.21701, 0.21702), (0.21801, 0.21802)]:
        page.type("#from", f"{start}{page.keys.TAB}")
        page.type("#to", f"{end}{page.keys.ENTER}")
        assert_covers(page, start, end)
    assert_covers(Page(page.browser, page.path, "from=0.21701&to=0.21702"), 0.21701, 0.21702)


@pytest.mark.parametrize("field, text", [("#from", "0.01"), ("#to", "soon"), ("#ranks", "9")])
def test_the_first_click_after_typing_counts(page, field, text):
    page.type(field, text)
    page.click(".frame", "main")
    assert page.zoomed() == "main"


@pytest.mark.parametrize("field, text", [("#from", "0."), ("#from", "0.1"), ("#to", "200m"), ("#to", "x"),
                                         ("#search", " "), ("#ranks", " ")])
def test_escape_takes_back_only_what_is_half_typed(page, field, text):
    untouched = page.state()
    page.show("expert")
    before = page.state()
    page.type(field, text + page.keys.ESCAPE)
    assert page.state() == before and page.text("#problem") == ""
    page.press(page.keys.ESCAPE)
    assert page.state() == untouched


@pytest.mark.parametrize("field", ["#ranks", "#from", "#to", "#search"])
def test_typing_does_not_move_the_page(page, field):
    page.script("document.querySelector(arguments[0]).focus(); scrollTo(0, 200)", field)
    where = "return document.getElementById('picture').getBoundingClientRect().y"
    before = page.script(where)
    page.actions().send_keys("0x").perform()
    assert page.values(field) == ["0x"] and page.script(where) == before


def test_search_and_frames_by_keyboard(page):
    keys, share = page.keys, page.frames()[SECOND]
    page.press("/")
    page.press("SECOND")
    assert page.frames(".match").keys() - {""} == {SECOND}
    assert amount(page.text("#matched")) == approx(100 * share, abs=0.06)
    page.press(keys.ENTER)
    assert page.zoomed() == page.text("#function-name") == SECOND
    page.tab_to(".frame")
    page.press(keys.UP, keys.ENTER)
    assert page.zoomed() == "main"
    reached = set()
    for key in [keys.DOWN, *[keys.LEFT] * 5, *[keys.RIGHT] * 5]:
        page.press(key)
        reached.add(page.text("#tooltip").split("\n")[0])
    assert {FIRST, SECOND, "MPI_Barrier"} <= reached
    page.type("#search", "")
    page.tab_to("#functions button")
    page.press(keys.DOWN, keys.ENTER)
    assert page.text("#function-name") == page.text("#functions :focus") != "main"


def test_a_search_takes_the_exact_name_first_and_goes_through_all_matches(page):
    keys = page.keys
    page.type("#search", "  main ")
    count = int(re.search(r"(\d+) frames", page.text("#matched"))[1])
    assert page.text("#function-name") == "main"
    reached = []
    for place in range(count):
        page.press(keys.ENTER)
        assert f"frame {place + 1} of {count}" in page.text("#matched")
        reached.append(page.zoomed())
    assert reached[0] == "main" and "__libc_start_main" in reached
    page.press(keys.ENTER)
    assert f"frame 1 of {count}" in page.text("#matched")
    page.press(keys.SHIFT, keys.ENTER)
    assert f"frame {count} of {count}" in page.text("#matched")
    for text, words in [("no such name", "No match"), ("ucp_worker_prog", "No match in this view"), (" ", "")]:
        page.type("#search", text)
        assert page.text("#matched") == words


def test_a_link_or_a_key_leads_to_each_part(traced):
    page, keys = traced, traced.keys
    page.actions().send_keys(keys.TAB * 3, keys.ENTER).perform()
    assert page.has_focus("#trace") and page.is_in_sight("#trace")
    for key, part in [("f", "#functions button"), ("g", ".frame"), ("r", "#picture"), ("t", "#trace")]:
        page.press(key)
        assert page.has_focus(part) and page.is_in_sight(":focus")
    page.press("r")
    page.press(keys.SHIFT, keys.TAB)
    assert page.text(":focus") == "rank 0"
    page.press(keys.DOWN, keys.ENTER)
    assert page.text("#chosen") == "rank 1"
    page.type("#search", "fgrt")
    assert page.values("#search") == ["fgrt"]


def test_a_view_keeps_the_zoom_and_says_what_it_hides(page):
    page.click(".frame", "MPI_Barrier")
    assert "hides what runs inside MPI_Barrier" in page.text("#elsewhere")
    page.click("#elsewhere button", "Show in the MPI view")
    assert page.zoomed() == "MPI_Barrier" and "main" not in page.frames()
    page.show("expert")
    assert page.zoomed() == "MPI_Barrier" and "main" in page.frames()
    page.click(".frame", "ucp_worker_progress")
    page.show("user")
    assert page.zoomed() == "MPI_Barrier" and "User view hides ucp_worker_progress" in page.text("#elsewhere")
    page.show("expert")
    assert page.zoomed() == "ucp_worker_progress"

    page.click("#reset")
    page.type("#search", "ucp_worker_prog")
    assert 'User view hides "ucp_worker_prog"' in page.text("#elsewhere")
    page.press(page.keys.ENTER)
    assert page.zoomed() == "ucp_worker_progress" and page.text("#views [aria-pressed=true]") == "Expert"
