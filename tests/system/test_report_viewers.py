"""The HTML page in a real browser, and the exports in their formats' own readers where those can be installed."""

import json
import os
import re
from pathlib import Path

import pytest

from harness import BUILD, MPICH, collapse, need, run
from reporting import chromium, record, report

FIRST = "first</script><script>document.title='run'</script>"
SECOND = "second<!--<img src=x onerror=alert(1)>&amp"
SPEEDSCOPE = Path(os.environ.get("MPISAMPLE_TEST_SPEEDSCOPE", "/var/tmp/mpisample-speedscope")) / "package/dist/release"


@pytest.fixture(scope="module")
def job(area, build):
    """Both ranks run FIRST. Then rank 1 runs SECOND, while rank 0 waits in MPI_Barrier."""
    return record(MPICH, area / "odd-names", build("odd_names.c", mpi=MPICH), options=["--trace-mpi"])


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


def wait_for(browser, script):
    from selenium.webdriver.support.wait import WebDriverWait
    return WebDriverWait(browser, 60, 0.05).until(lambda _: browser.execute_script(script))


class Page:
    def __init__(self, browser, folder):
        self.browser, self.path = browser, Path("report.html").resolve()
        report("html", "-o", self.path, folder)
        browser.get_log("browser")
        browser.get(self.path.as_uri())

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def frames(self, selector=".frame"):
        """The share of the graph's width that each label has."""
        return dict(self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map("
            "frame => [frame.textContent, frame.offsetWidth / frame.parentNode.clientWidth])", selector))

    def frame(self, name):
        return self.browser.execute_script(
            "return [...document.querySelectorAll('.frame')].find(frame => frame.textContent === arguments[0])", name)

    def show(self, view):
        self.find(f"[data-view={view}]").click()
        return self.frames()

    def drag(self, start, end):
        from selenium.webdriver import ActionChains
        picture = self.find("#picture")
        left, width, y = picture.rect["x"], picture.rect["width"], int(picture.rect["y"]) + 5
        actions = ActionChains(self.browser, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(int(left + start * width), y).pointer_down() \
            .move_to_location(int(left + end * width), y).pointer_up()
        actions.perform()


@pytest.fixture
def page(browser, job):
    yield Page(browser, job)
    assert browser.get_log("browser") == []


def test_names_stay_text_and_nothing_is_loaded(page):
    assert {FIRST, SECOND} <= page.frames().keys() and SECOND in page.find("#verdict").text
    assert page.browser.title.endswith("odd_names - mpisample")
    loaded = "return [document.scripts.length, document.images.length, performance.getEntriesByType('resource')]"
    assert page.browser.execute_script(loaded) == [2, 0, []]


def test_zoom_and_search(page):
    page.find("#search").send_keys("SECOND")
    share = page.frames()[SECOND]
    assert page.frames(".match").keys() - {""} == {SECOND}
    assert float(page.find("#matched").text.split("%")[0]) == pytest.approx(100 * share, abs=1)
    page.frame(SECOND).click()
    assert page.frames()[SECOND] == pytest.approx(1, abs=0.01) and FIRST not in page.frames()
    page.find("#reset").click()
    assert page.frames()[SECOND] == share and page.frames(".match") == {}


def test_views_agree_with_the_collapser(page, job):
    wall = collapse("--time", "wall", job)
    user = page.show("user")
    assert user[SECOND] == pytest.approx(wall.count(SECOND) / wall.total, abs=0.01)
    assert "MPI_Barrier" in user and "ucp_worker_progress" not in user
    assert {"main", "ucp_worker_progress"} <= page.show("expert").keys()
    assert "main" not in page.show("mpi") and "ucp_worker_progress" in page.frames()
    assert page.show("blame")[SECOND] > 0.7


def test_a_range_and_ranks_redraw_the_flame_graph(page):
    whole = page.frames()
    page.find("#ranks").send_keys("0")
    assert SECOND not in page.frames() and "rank 0" in page.find("#selection").text
    page.find("#reset").click()
    data = json.loads(page.find("#data").get_attribute("textContent"))
    calls = next(lane for lane in data["trace"]["lanes"] if lane["rank"] == 0)["calls"]
    barrier = 6 * calls[3::6].index(data["trace"]["texts"].index("MPI_Barrier"))
    start, duration = calls[barrier:barrier + 2]
    page.drag(*((start + part * duration) / data["picture"]["to_s"] for part in (0.3, 0.7)))
    assert page.frames()[SECOND] == pytest.approx(0.5, abs=0.1) and FIRST not in page.frames()
    assert page.find("#trace-note").text.startswith("1 entry")
    page.find("#picture").click()
    assert page.frames() == whole


def test_a_thousand_ranks_make_a_small_page(browser, job):
    run([need(BUILD / "bench/multiply_run"), job, 1000, 2, "large"])
    page = Page(browser, "large")
    assert page.path.stat().st_size < 20e6 and "1000 ranks" in page.find("#facts").text
    page.find("#ranks").send_keys("500")
    first, last = re.search(r"ranks (\d+)-(\d+)", page.find("#selection").text).groups()
    assert int(first) <= 500 <= int(last) < int(first) + 20


def test_pprof_reads_its_export(job):
    report("export", "--format", "pprof", "-o", "run.pb.gz", job)
    for rank in (0, 1):
        result = run([need("go"), "tool", "pprof", "-top", "-sample_index=samples", "-symbolize=none",
                      "-nodefraction=0", f"-tagfocus=rank=^{rank}$", "run.pb.gz"])
        profile = collapse("--ranks", rank, job)
        assert f"accounting for {profile.total}," in result.stdout
        row = next(line for line in result.stdout.splitlines() if FIRST in line)
        assert int(row.split()[3]) == profile.count(FIRST)


def test_speedscope_reads_its_export(browser, job):
    if not SPEEDSCOPE.exists():
        pytest.skip("speedscope is not installed")
    text = report("export", "--format", "speedscope", job).stdout
    export = json.loads(text)
    pytest.importorskip("jsonschema").validate(export, json.loads((SPEEDSCOPE / "file-format-schema.json").read_text()))
    assert {profile["name"].split(" (")[0] for profile in export["profiles"]} == {"rank 0", "rank 1"}
    assert sum(sum(profile["weights"]) for profile in export["profiles"]) == pytest.approx(
        collapse(job).total * 1e9 / 999, rel=1e-4)
    Path("run.speedscope.json").write_text(text)
    browser.get((SPEEDSCOPE / "index.html").as_uri())
    wait_for(browser, "return document.querySelector('input[type=file]')").send_keys(
        str(Path("run.speedscope.json").resolve()))
    assert wait_for(browser, "return document.body.innerText.includes('rank 0 (')")


def trace_slices(events):
    """Checks the rules of the Trace Event Format, and gives (process, track, name, microseconds) for each slice."""
    names, stacks, clocks = {}, {}, {}
    for event in events:
        track = event["pid"], event["tid"]
        if event["ph"] == "M":
            names[event["name"], track] = event["args"].get("name")
            continue
        assert event["ph"] in ("B", "E") and event["ts"] >= clocks.get(track, 0)
        clocks[track] = event["ts"]
        if event["ph"] == "B":
            stacks.setdefault(track, []).append(event)
        else:
            begun = stacks[track].pop()
            yield (names["process_name", (event["pid"], 0)], names["thread_name", track], begun["name"],
                   event["ts"] - begun["ts"])
    assert not any(stacks.values())


def test_the_perfetto_export_has_sound_tracks(job):
    slices = list(trace_slices(json.loads(report("export", "--format", "perfetto", job).stdout)["traceEvents"]))

    def milliseconds(rank, track, name):
        return sum(duration / 1000 for process, thread, title, duration in slices
                   if process.startswith(f"rank {rank} ") and thread.endswith(track) and title == name)

    assert milliseconds(1, "thread 0, sampled", SECOND) == pytest.approx(300, rel=0.2)
    traced = milliseconds(0, "thread 0, traced", "MPI_Barrier")
    assert traced > 200 and milliseconds(0, "state", "MPI waiting") == pytest.approx(traced, rel=0.2)
