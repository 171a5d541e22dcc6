"""The exports in their formats' own readers, where those can be installed."""

import json
import os
from collections import Counter
from pathlib import Path

import pytest

from harness import MPICH, collapse, need, run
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


def test_perfetto_gets_no_stack_deeper_than_it_can_hold(build):
    run(["mpisample", "--trace", "a_name*", build("deep.c")])
    events = json.loads(report("export", "--format", "perfetto").stdout)["traceEvents"]
    depths, deepest = Counter(), Counter()
    for event in events:
        depths[event["tid"]] += {"B": 1, "E": -1, "M": 0}[event["ph"]]
        deepest |= depths
    assert sorted(deepest.values())[-2:] == [255, 255]
    names = {(track.split(", ")[-1], name) for _, track, name, _ in trace_slices(events)}
    assert {("sampled", "[frames left out]"), ("sampled", "main"), ("traced", "[deeper calls]")} <= names
