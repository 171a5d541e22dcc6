"""The pages of the real generator, in headless Chromium."""

import re
import shlex
from pathlib import Path

import pytest
from pytest import approx

from browsing import Page, amount, make_page
from harness import BUILD, MPICH, OPENMPI, PROGRAMS, ROOT, TESTS, collapse, need, run
from reporting import by_name, chromium, hanging, record, report_json

FIRST = "first</script><script>document.title='run'</script>"
SECOND = "second<!--<img src=x onerror=alert(1)>&amp"
MATCH_COLOUR = [0xb5, 0x17, 0x9e]


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(autouse=True)
def no_script_fails(browser):
    yield
    assert browser.get_log("browser") == []


@pytest.fixture(scope="module")
def late_job(area, build):
    """Both ranks run FIRST. Then rank 1 runs SECOND, while rank 0 waits in MPI_Barrier."""
    folder = record(MPICH, area / "page-late", build("odd_names.c", mpi=MPICH), options=["--trace-mpi"])
    return folder, make_page(area, "html", folder)


@pytest.fixture(scope="module")
def traced_job(area, build):
    """Each rank has two threads, whose work_ functions send messages."""
    program = build("choices.c", "-g", f"-I{ROOT}/include", mpi=MPICH)
    folder = record(MPICH, area / "page-traced", program, options=["--trace-mpi", "--trace", "work_*"])
    return folder, make_page(area, "html", folder)


@pytest.fixture
def page(browser, late_job):
    return Page(browser, late_job[1])


@pytest.fixture
def traced(browser, traced_job):
    return Page(browser, traced_job[1])


@pytest.fixture
def page_of(browser):
    return lambda *arguments: Page(browser, make_page(".", *arguments))


def shown(value):
    """What rounding to the page's digits can make of a time."""
    return approx(value, abs=5.1e-4 if value >= 0.1 else 5.1e-5)


def options_of(page):
    return shlex.split(page.text("#options"))[1:]


def assert_functions_equal(page, folder, unit="s"):
    graph = by_name(report_json("callgraph", "--min-percent", 0, *options_of(page), folder)["functions"])
    rows = page.rows("#functions")
    assert len(rows) == min(50, sum(function[f"self_{unit}"] > 0 for function in graph.values())) > 0
    for _, own, total, name, _ in rows:
        assert (amount(own), amount(total)) == (shown(graph[name][f"self_{unit}"]), shown(graph[name][f"total_{unit}"]))
    return graph


def test_names_stay_text_and_nothing_is_loaded(page):
    assert {FIRST, SECOND} <= page.frames().keys() and SECOND in page.text("#verdict")
    page.click("#functions button", FIRST)
    page.browser.refresh()
    assert page.text("#function-name") == FIRST and page.browser.title.endswith("odd_names - mpisample")
    loaded = "return [document.scripts.length, document.images.length, performance.getEntriesByType('resource')]"
    assert page.script(loaded) == [2, 0, []]


@pytest.mark.parametrize("address", ["", "view=expert&measure=cpu&ranks=1", "from=0.2&to=0.5", "view=mpi&ranks=0",
                                     "view=expert&ranks=0&from=0.25"])
def test_figures_equal_the_command_lines(browser, late_job, address):
    folder, path = late_job
    page = Page(browser, path, address)
    assert page.text("#problem") == ""
    assert amount(page.text("#selection")) == shown(collapse(*options_of(page), folder).total / 999)
    assert_functions_equal(page, folder)
    states = [row for row in report_json("summary", *options_of(page)[4:], folder)["states"] if row["share"] > 0]
    assert [amount(text) for text in page.texts("#legend b")] == approx([100 * row["share"] for row in states], abs=.06)


def test_blame_and_who_waits_for_whom(page, late_job):
    blame = collapse("--blame", late_job[0])
    assert page.show("blame")[SECOND] == approx(blame.count(SECOND) / blame.total, abs=0.02)
    assert amount(page.text("#selection")) == approx(blame.total / 999, abs=0.003)
    assert page.table("Who waits for whom")[0][2:] == ["rank 0", "rank 1", "collectives"]
    assert sum(float(row[0].rstrip("%")) for row in page.table("Who waits for whom")) == pytest.approx(100, abs=1)
    efficiency = report_json("summary", late_job[0])["efficiency"]
    assert f"load balance {efficiency['load_balance']:.1%}" in page.text("#costs")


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

    def times():
        return [float(text) for text in re.findall(r"([\d.]+) s", page.text("#chosen"))]

    page.type("#from", "100ms" + keys.TAB)
    page.type("#to", "0.5" + keys.ENTER)
    start, end = times()
    assert (start, end) == approx((0.1, 0.5), abs=0.03)
    for typed, words in [("soon", "not a time"), ("0.01", "begin before")]:
        page.type("#to", typed + keys.ENTER)
        assert words in page.text("#problem") and times() == [start, end]
    page.tab_to("#picture")
    page.press("+")
    narrower = times()
    assert start < narrower[0] < narrower[1] < end
    page.press(keys.RIGHT)
    assert times()[0] > narrower[0]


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


def test_callers_and_source_lines(traced, traced_job, page_of):
    folder = traced_job[0]
    traced.click("#functions button", "work_region")
    assert traced.rows("#function table:first-child")[0][::2] == ["100.0%", "main"]
    assert "--source" in traced.text("#function") and "WORK(work_region" not in traced.path.read_text()

    page = page_of("html", "--source", folder)
    page.click(".frame", "main")
    functions = report_json("source", "main", "--time", "wall", folder)["functions"]
    lines = next(each["lines"] for each in functions if each["file"].endswith("choices.c"))
    assert [(int(line), text, amount(total or "0")) for _, total, line, text in page.rows(".source")] == [
        (line["line"], line["text"], shown(line["total_s"])) for line in lines]
    assert str(PROGRAMS / "choices.c") in page.texts("#function h3") and "cannot read" not in page.text("#warnings")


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


def test_over_32_traced_ranks(build, page_of):
    run([*OPENMPI.mpirun(34), "mpisample", "--trace", "step_*", build("traced_loops.c"), "sleep", 2])
    page = page_of("html")
    held = re.search(r"holds the calls of ranks (\S+);", page.text("#trace-note"))[1]
    ranks = [rank["rank"] for rank in report_json("summary", "--ranks", held)["ranks"]]
    assert len(ranks) == 32
    page.script("document.getElementById('trace-window').scrollTop = 1e6")
    page.wait(lambda: page.texts("#trace-labels span")[-1] == f"rank {ranks[-1]}, thread 0")
    page.type("#ranks", str(min(set(range(34)) - set(ranks))))
    assert "no calls of the chosen ranks" in page.text("#trace-note")


def test_a_thousand_ranks(late_job, page_of):
    run([need(BUILD / "bench/multiply_run"), late_job[0], 1000, 1, "large"])
    page = page_of("html", "large")
    assert page.path.stat().st_size < 20e6 and "1000 ranks" in page.text("#facts")
    page.type("#ranks", "500")
    first, last = map(int, re.match(r"ranks (\d+)-(\d+)\. That is more than 500", page.text("#chosen")).groups())
    assert first <= 500 <= last < first + 20
    assert amount(page.text("#selection")) == shown(collapse(*options_of(page), "large").total / 999)
    label = page.texts("#rank-labels button")[-1]
    page.click("#rank-labels button", label)
    assert page.text("#chosen") == label


def test_labels_say_what_a_row_holds_and_a_named_rank_has_its_own(late_job, page_of):
    run([need(BUILD / "bench/multiply_run"), late_job[0], 600, 1, "large"])
    [cut] = Path("large").glob("**/rank-377.mps")
    cut.write_bytes(cut.read_bytes()[:-1])
    page = page_of("html", "--ranks", "0-599:2,377", "large")
    labels = page.texts("#rank-labels button")
    assert any(re.fullmatch(r"ranks \d+,\d+,\d+", label) for label in labels)
    assert "rank 377" in page.text("#warnings") and "rank 377" in labels
    page.type("#ranks", "5")
    assert "no rank 5: this page has ranks 0-376:2,377" in page.text("#problem")


def test_io_and_memory(build, page_of):
    run([*MPICH.mpirun(2), "mpisample", build("costs.c", "-g", "-fno-optimize-sibling-calls", mpi=MPICH), "files"])
    page, summary = page_of("html"), report_json("summary")
    assert "I/O" in page.text("#legend") and "shared" in str(page.table("I/O by file"))
    assert "Rank 1 stands out in memory" in page.text("#verdict")
    for rank in summary["ranks"]:
        page.type("#ranks", str(rank["rank"]))
        assert amount(page.texts(".metric")[0].split("up to ")[1]) == approx(rank["peak_rss_bytes"] / 2**20, rel=0.02)
    assert re.fullmatch(r"written\nup to [\d.]+ [MG]iB/s", page.texts(".metric")[-1])
    assert "by the chosen ranks together" in page.hover("#metrics canvas:last-child", 0.5)


def test_no_bytes_are_shown_after_the_reading_has_stopped(page_of):
    Path("input").write_bytes(bytes(100_000))
    run(["mpisample", "/usr/bin/python3", "-Sc", "import time; open('input').read(); time.sleep(3)"])
    page = page_of("html")
    assert not page.texts(".metric")[1].endswith("up to 0 B/s")
    page.type("#from", "1.5" + page.keys.ENTER)
    page.type("#to", "2.2" + page.keys.ENTER)
    assert page.texts(".metric")[1] == "read\nup to 0 B/s"


def test_a_finding_comes_first_and_leads_to_its_evidence(build, page_of):
    run([*MPICH.mpirun(2), "mpisample", build("slow.c", "-fopenmp", "-fno-optimize-sibling-calls", mpi=MPICH), "io"])
    page, [first, *_] = page_of("html"), report_json("summary")["findings"]
    assert page.texts("#findings p")[:2] == [first["text"], "Try: " + first["remedy"]]

    def is_in_sight(selector):
        return 0 <= page.script("return arguments[0].getBoundingClientRect().top", page.find(selector)) < 800

    assert is_in_sight("#findings") and not is_in_sight("#table-files")
    page.click("#findings button", "its stacks")
    assert is_in_sight("#flame-section") and page.text("#function-name").startswith(first["function"])
    page.click("#findings button", "its table")
    assert is_in_sight("#table-files" if first["kind"] == "io" else "#table-blame")


def test_openmp(build, page_of):
    run([*OPENMPI.mpirun(2), "--bind-to", "none", "mpisample", build("openmp/slow_worker.c", "-fopenmp", mpi=OPENMPI)])
    page = page_of("html")
    assert "OpenMP waiting" in page.text("#legend") and "[OpenMP wait]" in page.frames()
    assert f"OpenMP efficiency {report_json('summary')['efficiency']['openmp']:.1%}" in page.text("#costs")


def test_a_hang(build, page_of):
    with hanging(OPENMPI, build("waits.c", mpi=OPENMPI), "deadlock"):
        page = page_of("html")
    assert "hung" in page.text("#verdict")
    assert page.rows("#urgent-tables")[0][2:] == ["rank 1", "rank 2", "77", "MPI_Recv in receive"]


def test_the_warnings_of_loading_are_on_the_page(late_job, page_of):
    kept = sorted(late_job[0].glob("**/*.mps"))[0]
    Path(kept.name).write_bytes(kept.read_bytes()[:-1])
    told = run(["mpisample-report", "html", "-o", "told.html", kept.name]).stderr.splitlines()
    assert len(told) >= 2
    assert {line.removeprefix("mpisample-report: ") for line in told} <= set(
        page_of("html", kept.name).texts("#warnings li"))


def test_a_counter_is_a_choice(page_of):
    recording = TESTS / "data/counters-v2.mps"
    page = page_of("html", recording)
    assert page.texts("#measures button") == ["Wall", "CPU", "page-faults", "task-clock"]
    page.click("#measures button", "page-faults")
    for start in ("", "0.9"):
        page.type("#from", start + page.keys.ENTER)
        assert page.text("#selection").startswith(f"{collapse(*options_of(page), recording).total:,} page-faults on")
        assert_functions_equal(page, recording, "events")


def test_another_event_than_time(page_of):
    recording = TESTS / "data/page-faults-v2.mps"
    page = page_of("html", recording)
    assert page.texts("#measures button") == ["page-faults"]
    assert page.text("#functions-title") == "Functions by their own page-faults"
    graph = assert_functions_equal(page, recording, "events")
    assert page.text("#selection").startswith(f"{sum(each['self_events'] for each in graph.values()):,} page-faults")


def test_scaling(late_job, page_of):
    for ranks in (4, 8):
        run([need(BUILD / "bench/multiply_run"), late_job[0], ranks, 8 / ranks + 1, f"n{ranks}"])
    page, scaling = page_of("scaling", "--html", "n4", "n8"), report_json("scaling", "n4", "n8")
    last = scaling["runs"][-1]
    assert f"the speed-up is {last['speedup']:.2f}" in page.text("#verdict")
    assert {"ideal on 8 ranks: 2", f"efficiency on 8 ranks: {last['efficiency']:.1%}"} <= set(page.texts("svg title"))
    assert [row[0] for row in page.rows("#tables > :first-child")] == ["4", "8"]
    assert page.rows("#tables > :last-child")[0][-1] == scaling["functions"][0]["name"]


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_both_themes_fit_1024_pixels(traced, theme):
    command = traced.browser.execute_cdp_cmd
    command("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": theme}]})
    command("Emulation.setDeviceMetricsOverride", {"width": 1024, "height": 768, "deviceScaleFactor": 1,
                                                   "mobile": False})
    try:
        traced.wait(lambda: traced.script("const {width, clientWidth} = document.getElementById('picture');"
                                          "return width === clientWidth && width < 1024"))
        assert traced.script("return [document.documentElement, ...document.querySelectorAll('nav, section, .scrolls')]"
                             ".filter(part => part.scrollWidth > part.clientWidth).length") == 0
        ink, paper = (sum(map(int, re.findall(r"\d+", traced.find("section").value_of_css_property(name))[:3]))
                      for name in ("color", "background-color"))
        assert (ink - paper if theme == "dark" else paper - ink) > 500
    finally:
        command("Emulation.clearDeviceMetricsOverride", {})
        command("Emulation.setEmulatedMedia", {"features": []})


def test_a_default_run_has_its_sites_and_a_picture_of_its_messages(page_of, build):
    run([*OPENMPI.mpirun(2), "mpisample", build("sites.c", "-g", mpi=OPENMPI), "messages"])
    page = page_of("html")
    assert any(row[1] == "4000" and row[4] == "64-127 B" for row in page.table("MPI call sites"))
    titles = page.script("return [...document.querySelectorAll('#traffic title')].map((each) => each.textContent)")
    assert titles == [f"From {sender} to {1 - sender}: 3.1 MiB in 3000 messages" for sender in (0, 1)]
