"""Every command and export reads a run alike: the same choices, the same warnings, and little memory."""

import json
import re
from pathlib import Path

import pytest

from harness import MPICH, ROOT, TESTS, collapse, need, peak_megabytes, run
from reporting import by_name, record, report, report_json

WORK = ["early", "outside", "rank", "thread", "region", "late"]
COMMANDS = ["collapse", "summary", "callgraph", "source", "diff", "html", "calls", "graph", "messages", "pprof",
            "speedscope", "perfetto", "otf2"]


@pytest.fixture(scope="module")
def runs(build, area):
    """A sound run with its choices and what each leaves, and a run with every kind of trouble."""
    program = build("choices.c", "-g", f"-I{ROOT}/include", mpi=MPICH)
    tracing = ["--trace-mpi", "--trace", "work_*"]
    sound = record(MPICH, area / "choices", program, options=tracing)
    calls = report_json("graph", sound)["calls"]
    begin = min(call["start_s"] for call in calls if call["name"] == "work_outside")
    end = max(call["start_s"] + call["duration_s"] for call in calls if call["name"] == "work_region")
    choices = {"--region": ("solve", {"region"}), "--ranks": (0, set(WORK) - {"rank"}),
               "--threads": ("main", set(WORK) - {"thread"}), "--from": (f"{begin:.6f}", set(WORK) - {"early"}),
               "--to": (f"{end:.6f}", set(WORK) - {"late"})}

    troubled = area / "troubled"
    run([*MPICH.mpirun(3), "mpisample", "-o", troubled, *tracing, "--trace-max-size", "16K", program, "more"])
    cut, damaged, missing = sorted(troubled.glob("**/*.mps"))
    cut.write_bytes(cut.read_bytes()[:-1])
    damaged.write_bytes(damaged.read_bytes() + b"junk")
    missing.unlink()
    return sound, choices, troubled


def read_with(command, folder, *options):
    """The work_ functions that a command shows, and its warnings."""
    if command == "collapse":
        words = ["mpisample-collapse"]
    elif command in ("pprof", "speedscope", "perfetto", "otf2"):
        words = ["mpisample-report", "export", "--format", command]
    else:
        extra = {"source": ["--context", 0, "work_*"], "diff": [folder.parent / "choices"]}
        words = ["mpisample-report", command, *extra.get(command, []), *([] if command == "html" else ["--json"])]
    warnings = run([*words, *options, "-o", command, folder]).stderr
    if command == "otf2":
        text = run([need("otf2-print"), "otf2/traces.otf2"]).stdout
    else:
        text = run(["gzip", "-dcf", command]).stdout
    if command == "messages":
        sizes = {row["min_bytes"] for row in json.loads(text)["sizes"]}
        return {name for index, name in enumerate(WORK) if 1 << index in sizes}, warnings
    return set(re.findall(f"work_({'|'.join(WORK)})", text)), warnings


@pytest.mark.parametrize("command", COMMANDS)
def test_every_choice_and_warning_works_alike(runs, command):
    sound, choices, troubled = runs
    for option, (value, left) in choices.items():
        assert read_with(command, sound, option, value)[0] == left, option
    assert_each_warning_once(read_with(command, troubled)[1])


def test_hang_and_scaling_choose_and_warn_alike(runs):
    sound, choices, troubled = runs
    assert [rank["rank"] for rank in report_json("hang", "--ranks", 1, sound)["ranks"]] == [1]
    whole = report_json("scaling", sound, sound)["runs"][0]
    for option in ("--region", "--from", "--to"):
        chosen = report_json("scaling", option, choices[option][0], sound, sound)["runs"][0]
        assert 0 < chosen["elapsed_s"] < whole["elapsed_s"], option
    assert_each_warning_once(report("hang", troubled).stderr)
    assert_each_warning_once(report("scaling", sound, troubled).stderr)


def assert_each_warning_once(warnings):
    for warning in ["recording of rank 0 is incomplete", "rank-1.mps is damaged", "missing rank 2", "not open"]:
        assert warnings.count(warning) == 1, warnings
    assert len(re.findall(r"ranks? 0.*cut at --trace-max-size", warnings)) == 1, warnings


def test_the_page_reads_each_rank_once_after_its_header(runs):
    run([need("strace"), "-f", "-e", "trace=openat", "-o", "opened", "mpisample-report", "html", "-o", "page", runs[0]])
    assert Path("opened").read_text().count("rank-1.mps") == 2


def test_memory_follows_the_tree_of_deep_stacks(build):
    run(["mpisample", build("deep.c")])
    exports = [["export", "--format", name] for name in ("pprof", "speedscope", "perfetto")]
    both = ["mpisample.data"] * 2
    reports = [["diff", *both], ["diff", "--folded", *both], ["callgraph"], ["html"], *exports]
    for command in [["mpisample-collapse"], *(["mpisample-report", *words] for words in reports)]:
        assert peak_megabytes(*command) < 150, command
    assert int(run(["sh", "-c", "mpisample-collapse | wc -c"]).stdout) > 150 << 20


def test_files_of_version_2_stay_readable():
    sampled = collapse(TESTS / "data/sampled-v2.mps")
    assert sampled.roots() == {"choices"} and sampled.total == 399
    traced = TESTS / "data/traced-v2.mps"
    assert by_name(report_json("calls", traced)["functions"])["MPI_Sendrecv"]["calls"] == 5
    assert "send 16 bytes to rank 0" in report("graph", "--region", "solve", traced).stdout


def test_files_of_version_3_stay_readable():
    """Both are of `causes two`, in which rank 0 causes four fifths of the waiting."""
    assert collapse(TESTS / "data/sampled-v3").total == 1564
    ranks = report_json("summary", TESTS / "data/sampled-v3")["ranks"]
    assert [rank["caused_wait_s"] for rank in ranks] == pytest.approx([0.4, 0.1], abs=0.01)
    calls = by_name(report_json("calls", TESTS / "data/traced-v3")["functions"])
    assert (calls["MPI_Barrier"]["calls"], calls["MPI_Allreduce"]["calls"]) == (10, 12)


def test_counts_of_version_3_stay_readable():
    """It is of `sites once`."""
    sites = by_name(report_json("calls", TESTS / "data/counted-v3")["sites"], "call")
    assert [(size["min_bytes"], size["calls"], size["bytes"]) for size in sites["MPI_Alltoall"]["sizes"]] == [
        (1 << 16, 2, 4 << 16)]
