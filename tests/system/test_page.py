"""What the pages of the real generator show, in headless Chromium."""

import re
import shlex
from pathlib import Path

import pytest
from pytest import approx

from browsing import FIRST, SECOND, Page, amount
from browsing import (browser_fixture, late_job_fixture, opened_browser_fixture, page_fixture,  # noqa: F401
                      page_of_fixture, traced_fixture, traced_job_fixture)
from harness import BUILD, MPICH, OPENMPI, PROGRAMS, TESTS, collapse, need, run
from reporting import STATES, by_name, hanging, report, report_json


def shown(value):
    """What rounding to the page's digits can make of a time."""
    return approx(value, abs=5.1e-4 if value >= 0.1 else 5.1e-5)


def options_of(page):
    return shlex.split(page.text("#options"))[1:]


def assert_functions_equal(page, folder, unit="s"):
    graph = by_name(report_json("callgraph", "--min-percent", 0, *options_of(page), folder)["functions"])
    rows = page.rows("#functions")
    assert len(rows) == min(50, sum(function[f"self_{unit}"] > 0 for function in graph.values())) > 0
    whole = sum(function[f"self_{unit}"] for function in graph.values())
    for own, own_share, total, total_share, name, _ in rows:
        assert [amount(own_share), amount(total_share)] == approx(
            [100 * graph[name][f"{part}_{unit}"] / whole for part in ("self", "total")], abs=0.06)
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
    # With --ranks the summary would not see the partners, and so not tell waiting from the rest of a call.
    options = dict(zip(options_of(page)[4::2], options_of(page)[5::2]))
    chosen = options.pop("--ranks", None)
    ranks = report_json("summary", *(word for pair in options.items() for word in pair), folder)["ranks"]
    times = [sum(rank[state] for rank in ranks if chosen in (None, str(rank["rank"]))) for state in STATES]
    legend = dict(zip(page.texts("#legend li"), map(amount, page.texts("#legend b"))))
    if "--from" not in options:
        assert list(legend.values()) == approx([100 * time / sum(times) for time in times if time > 0], abs=0.06)
        return
    # The page divides MPI's time as in the whole run, and the summary replays only the chosen part.
    shares = {state: 100 * time / sum(times) for state, time in zip(STATES, times) if time > 0}
    in_mpi = [legend.pop(label) for label in list(legend) if label.startswith("MPI")]
    assert sum(in_mpi) == approx(sum(shares.pop(state) for state in list(shares) if state.startswith("mpi")),
                                 abs=0.06 * len(in_mpi))
    assert list(legend.values()) == approx(list(shares.values()), abs=0.06)


def test_blame_and_who_waits_for_whom(page, late_job):
    blame = collapse("--blame", late_job[0])
    assert page.show("blame")[SECOND] == approx(blame.count(SECOND) / blame.total, abs=0.02)
    assert amount(page.text("#selection")) == approx(blame.total / 999, abs=0.003)
    assert page.table("Who waits for whom")[0][2:] == ["rank 0", "rank 1", "collectives"]
    assert sum(float(row[0].rstrip("%")) for row in page.table("Who waits for whom")) == pytest.approx(100, abs=1)
    efficiency = report_json("summary", late_job[0])["efficiency"]
    assert f"load balance {efficiency['load_balance']:.1%}" in page.text("#costs")


def test_callers_and_source_lines(traced, traced_job, page_of):
    folder = traced_job[0]
    traced.click("#functions button", "work_region")
    assert traced.rows("#function table:first-child")[0][::2] == ["100.0%", "main"]
    assert "--source" in traced.text("#function") and "WORK(work_region" not in traced.path.read_text()

    page = page_of("html", "--source", folder)
    page.click(".frame", "main")
    functions = report_json("source", "main", "--time", "wall", folder)["functions"]
    lines = next(each["lines"] for each in functions if each["file"].endswith("choices.c"))
    assert [(int(line), text, amount(total or "0"), amount(in_calls or "0"))
            for total, in_calls, line, text in page.rows(".source")] == [
        (line["line"], line["text"], shown(line["total_s"]), shown(line["total_s"] - line["self_s"])) for line in lines]
    assert str(PROGRAMS / "choices.c") in page.texts("#function h3") and "cannot read" not in page.text("#warnings")


def test_a_thousand_ranks(late_job, page_of):
    run([need(BUILD / "bench/multiply_run"), late_job[0], 1000, 1, "it's large"])
    page_arguments = ["--source", "--threads", "main", "it's large"]
    page = page_of("html", *page_arguments)
    assert page.path.stat().st_size < 20e6 and "1000 ranks" in page.text("#facts")
    page.type("#ranks", "500")
    first, last = map(int, re.match(r"ranks (\d+)-(\d+)\. That is more than 500", page.text("#chosen")).groups())
    assert first <= 500 <= last < first + 20
    assert amount(page.text("#selection")) == shown(collapse(*options_of(page), *page_arguments[1:]).total / 999)
    run(["sh", "-c", page.find("#alone-command").text])
    alone = Page(page.browser, Path("rank-500.html").resolve())
    assert alone.texts("#rank-labels button") == ["rank 500"] and not alone.find("#alone").is_displayed()
    assert "only main threads" in alone.text("#facts") and alone.data()["source"]["has_text"]

    page = Page(page.browser, page.path)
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


def test_a_burst_of_io_does_not_hide_a_steady_trickle(page_of):
    run(["mpisample", "/usr/bin/python3", "-Sc", "import time; out = open('out', 'wb', 0); out.write(bytes(10**7))\n"
         "for _ in range(600): out.write(b'x'); time.sleep(0.005)"])
    opacities = page_of("html").script("""
        const canvas = document.querySelector("#metrics canvas:last-child");
        const {data} = canvas.getContext("2d").getImageData(0, canvas.height - 1, canvas.width, 1);
        return [...data].filter((_, at) => at % 4 === 3);""")
    assert sum(opacity > 200 for opacity in opacities) > len(opacities) / 4


def test_a_finding_comes_first_and_leads_to_its_evidence(build, page_of):
    run([*MPICH.mpirun(2), "mpisample", build("slow.c", "-fopenmp", "-fno-optimize-sibling-calls", mpi=MPICH), "io"])
    page, [first, *_] = page_of("html"), report_json("summary")["findings"]
    assert page.texts("#findings p")[:2] == [first["text"], "Try: " + first["remedy"]]
    assert page.is_in_sight("#findings") and not page.is_in_sight("#table-files")
    page.click("#findings button", "its stacks")
    assert page.is_in_sight("#flame-section") and page.text("#function-name").startswith(first["function"])
    page.click("#findings button", "its table")
    assert page.is_in_sight("#table-files" if first["kind"] == "io" else "#table-blame")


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
    assert re.fullmatch(r"Strong scaling of \S+/odd_names", page.text("#command"))
    labels = page.texts("svg text")
    assert labels.count("ranks (logarithmic)") == 2 and "speed-up (logarithmic)" in labels
    assert "% of loss" in page.texts("th")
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
        height = traced.find("nav").rect["height"]
        traced.type("#search", "work" + traced.keys.ENTER)
        assert "traced calls" in traced.text("#matched") and traced.find("nav").rect["height"] == height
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
    assert {"sending rank", "receiving rank"} <= set(page.texts("#traffic text"))
    site, size = page.script("const rows = [...document.querySelector('#table-call_sites tbody').rows];"
                             "return arguments[0].map(size => rows.find(row => row.cells[4].textContent === size))",
                             ["all", "64-127 B"])
    assert site.value_of_css_property("color") != size.value_of_css_property("color")


def test_headings_say_what_a_figure_is(traced):
    assert traced.texts("#functions th")[:4] == ["own", "% of all", "total", "% of all"]
    assert f"of {traced.text('#selection').split(' on ')[0]} summed over all ranks" in traced.text("#functions-note")
    assert traced.texts("#function th")[0] == "% of its total" and traced.texts("#table-waits th")[0] == "% of waiting"
    assert not {"share", "self"} & set(traced.texts(".of-run th")) and "share" not in traced.texts("th")
    assert traced.text("#table-functions h2").startswith("Hottest functions outside MPI, by a rank's CPU time")
    assert "pow includes all of libm" in traced.text("#table-functions .hint")


def test_a_zoomed_graph_gives_the_size_of_its_frame(page, late_job):
    page.click(".frame", SECOND)
    size, share = re.search(r"zoomed frame has (.*), (.*) of all", page.text("#selection")).groups()
    stacks = collapse(*options_of(page), late_job[0])
    assert amount(size) == shown(stacks.count(SECOND) / 999)
    assert amount(share) == approx(100 * stacks.count(SECOND) / stacks.total, abs=0.06)


def test_the_hottest_line_is_marked_and_in_sight(page_of):
    """The loop of line 42 is as long as 30 of the others, which put it far down the listing."""
    loops = [f"for (long i = 0; i < {30 if line == 42 else 1} * 5000000; ++i) sink += i;" for line in range(2, 46)]
    Path("lines.c").write_text("\n".join(["volatile long sink; int main(void) {", *loops, "}"]))
    run([need("gcc"), "-g", "-O1", "lines.c", "-o", "lines"])
    run(["mpisample", "./lines"])
    page = page_of("html", "--source")
    page = Page(page.browser, page.path, "function=main&measure=cpu")
    assert page.texts(".hottest td")[2] == "42" and page.text("#hottest") == "hottest at lines.c:42"
    assert page.is_in_sight(".hottest") and page.find(".hottest td").value_of_css_property("font-weight") == "700"


def test_a_blank_is_explained(page_of):
    """Patching Python takes longer than this run of it."""
    run(["mpisample", "--trace", "Py*", "/usr/bin/python3", "-Sc", "pass"])
    page = page_of("html")
    start, end = re.match(r"No rank has samples from (\S+) s to (\S+) s.*patched", page.text("#blank")).groups()
    assert report("summary", "--from", start, "--to", end, status=1).stderr.count("there are no samples") == 1
    picture = page.data()["picture"]
    middle = ((float(start) + float(end)) / 2 * 1e9 - picture["from_ns"]) / (picture["to_ns"] - picture["from_ns"])
    assert page.hover("#picture", middle).endswith("no samples")
    assert "No call is traced before" in page.text("#trace-note")


def test_call_sites_are_cut_once_and_keep_their_names_whole(page_of):
    calls = "MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);"
    Path("many.c").write_text("\n".join([
        "#include <mpi.h>", "int out[512], in[512]; int main(void) { MPI_Init(0, 0);",
        "for (int count = 1; count <= 512; count *= 8) {", *[calls] * 30, "} return MPI_Finalize(); }"]))
    run([*OPENMPI.compiler(), "-g", "many.c", "-o", "many"])
    run([*OPENMPI.mpirun(2), "mpisample", "./many"])
    page = page_of("html")
    assert re.fullmatch(r"MPI call sites \(\d+ of 32\)", page.text("#table-call_sites h2"))
    assert "Another algorithm for MPI_Allreduce" in page.text("#table-call_sites .hint")
    assert max(row.rect["height"] for row in page.browser.find_elements("css selector", "#table-call_sites tr")) < 30
