"""The findings within a rank, and the summary that opens with them. bench/remedies.py measures what each fix gains."""

import os
import re
from pathlib import Path

import pytest
from pytest import approx

from harness import MPICH, PROGRAMS, collapse, run, unprivileged
from remedies import BUILDS, CASES, TWO_RANKS
from reporting import by_name, report, report_json
from test_python import VERSIONS, python


@pytest.fixture(scope="module")
def programs(build):
    return {name: str(build("slow.c", *flags, mpi=MPICH)) for name, flags in BUILDS.items()}


@pytest.fixture(autouse=True)
def two_cpus():
    """The cases are made for so many."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:2])
    yield
    os.sched_setaffinity(0, allowed)


def kinds(summary):
    return [finding["kind"] for finding in summary["findings"]]


def is_loaded(summary):
    return max(rank["preempted_s"] for rank in summary["ranks"]) > 0.04 * summary["elapsed_s"]


@pytest.mark.parametrize("name", CASES)
def test_a_fault_is_found_and_its_remedy_removes_it(programs, name):
    case = CASES[name]
    if name == "blas-threads" and os.cpu_count() > 3:
        case = type(case)(**{**vars(case), "kind": "shared_cpus"})
    run([*unprivileged(), *case.command(False, programs)])
    summary = report_json("summary")
    # Other load makes ranks and threads wait for each other, which may come first, or hide what OpenMP loses.
    if not (case.kind == "openmp" and summary["load_hid_answer"] and is_loaded(summary)):
        first = by_name(summary["findings"][::-1], "kind")[case.kind] if is_loaded(summary) else summary["findings"][0]
        assert (first["kind"], first["function"]) == (case.kind, case.function)
        assert case.advice in first["remedy"] and first["cost_s"] > 0 and first["ranks"]
        assert first["saves_s"] is None or 0 < first["saves_s"] < summary["elapsed_s"]
    run([*unprivileged(), *case.command(True, programs)])
    fixed = report_json("summary")
    assert case.kind not in kinds(fixed) or (case.kind == "openmp" and is_loaded(fixed))


def test_page_faults_are_told_from_system_calls(programs):
    run([*unprivileged(), "mpisample", programs["SLOW"], "faults"])
    summary = report_json("summary")
    [finding] = summary["findings"]
    assert (finding["kind"], finding["caller"]) == ("page_faults", "use_temporary")
    assert Path(finding["file"]).name == "slow.c"
    in_kernel = collapse()
    assert summary["ranks"][0]["system_s"] == approx(in_kernel.count("[kernel]") / 999, rel=0.05)
    assert finding["cost_s"] == approx(in_kernel.count("use_temporary", "[kernel]") / 999, rel=0.1)


def test_nothing_is_promised_for_the_first_touch_of_memory(programs):
    run(["mpisample", programs["SLOW"], "first-touch"])
    finding = report_json("summary")["findings"][0]
    assert finding["kind"] in ("page_faults", "memory_growth") and finding["caller"] == "set_up"
    assert finding["saves_s"] is None and "MALLOC" not in finding["remedy"]


def test_faults_are_repeated_whatever_comes_after_them_and_in_a_window(programs):
    run(["mpisample", programs["SLOW"], "churn"])
    elapsed_s = report_json("summary")["elapsed_s"]
    for window in ([], ["--from", 0.3 * elapsed_s, "--to", 0.8 * elapsed_s]):
        finding = by_name(report_json("summary", *window)["findings"], "kind")["page_faults"]
        assert finding["saves_s"] > 0.5 * finding["cost_s"] and "MALLOC" in finding["remedy"]


def test_a_recurrence_is_no_loop_for_vectors(programs):
    for program in programs.values():
        run(["mpisample", program, "recurrence"])
        loop = report_json("loops")["loops"][0]
        assert (loop["function"], loop["vector_bits"], loop["bound"]) == ("substitute", 0, None)
        assert "scalar_loop" not in kinds(report_json("summary"))


def test_a_loop_that_is_not_optimised_is_a_finding(build):
    run(["mpisample", build("slow.c", "-O0", "-fopenmp", mpi=MPICH), "scalar"])
    assert by_name(report_json("summary")["findings"], "kind")["scalar_loop"]["function"] == "scale"


def test_a_sleep_is_no_serial_code(programs):
    run(["env", "OMP_NUM_THREADS=2", "mpisample", programs["SLOW"], "sleep"])
    summary = report_json("summary")
    assert summary["openmp_serial"] and "openmp" not in kinds(summary) and "without names" not in summary["verdict"]


def test_a_finding_without_a_name_gets_the_way_to_it(build):
    run(["mpisample", build("slow.c", "-s", "-fopenmp", mpi=MPICH), "churn"])
    assert "build it with -g and do not strip it" in report_json("summary")["verdict"]


def test_numpy_is_not_the_place_of_a_finding():
    Path("job.py").write_text("import numpy\ndef step(u):\n    return numpy.roll(u, 1)\n"
                              "def square(a):\n    return a @ a\n"
                              "for _ in range(40):\n    step(numpy.empty(6000000))\n"
                              "for _ in range(3):\n    square(numpy.ones((600, 600)))\n")
    run(["env", "NUMPY_MADVISE_HUGEPAGE=0", "mpisample", "/usr/bin/python3", "job.py"])
    findings = by_name(report_json("summary")["findings"], "kind")
    assert findings["page_faults"]["function"] == "py::step:job.py"
    assert (findings["slow_library"]["function"], findings["slow_library"]["caller"]) == ("dgemm_", "py::square:job.py")


def test_threads_that_the_main_one_only_joins_have_their_cost():
    Path("job.py").write_text("import hashlib, threading\ndata = bytes(1 << 20)\n"
                              "def work():\n    for _ in range(100):\n        hashlib.md5(data)\n"
                              f"threads = [threading.Thread(target=work) for _ in range({3 * os.cpu_count()})]\n"
                              "[thread.start() for thread in threads]\n[thread.join() for thread in threads]\n")
    run(["mpisample", "/usr/bin/python3", "job.py"])
    summary = report_json("summary")
    assert by_name(summary["findings"], "kind")["oversubscribed"]["cost_s"] > 0.4 * summary["elapsed_s"]


def test_io_has_its_file_and_rank(programs):
    run(CASES["io"].command(False, programs))
    finding = by_name(report_json("summary")["findings"], "kind")["io"]
    assert finding["ranks"] == [0] and str(Path("log.txt").resolve()) in finding["text"]


@pytest.mark.parametrize("version", VERSIONS)
def test_the_collector_takes_what_its_own_clock_says(version):
    spent_s = float(run(["mpisample", "-F", 999, python(version), PROGRAMS / "python/collects.py"]).stdout)
    assert collapse().count("[garbage collection]") / 999 == approx(spent_s, rel=0.2) and spent_s > 0.05


def test_the_threads_of_openmp_are_named_as_too_many(programs):
    threads = 2 * os.cpu_count()
    run(["env", f"OMP_NUM_THREADS={threads}", "OMP_SCHEDULE=dynamic", "mpisample", programs["SLOW"], "uneven"])
    [finding] = report_json("summary")["findings"]
    assert finding["kind"] == "oversubscribed" and "Set OMP_NUM_THREADS=2" in finding["remedy"]
    assert f"OpenMP has started {threads - 1} of the threads" in finding["text"]


def test_a_team_of_one_has_no_imbalance_and_one_rank_no_parallel_efficiency(programs):
    run(["env", "OMP_NUM_THREADS=1", "mpisample", programs["SLOW"], "tiny"])
    summary = report_json("summary")
    [region] = summary["openmp_regions"]
    assert region["imbalance"] == 0 and region["opening_s"] == region["wait_s"] > 0
    assert "A rank opens 800000 of them, for a team of 1." in summary["findings"][0]["text"]
    assert summary["efficiency"]["parallel"] is None and summary["efficiency"]["openmp"] < 0.9
    assert "Parallel efficiency" not in report("summary").stdout


def test_the_text_opens_with_the_findings_and_leaves_out_what_says_nothing(programs):
    run(CASES["calls"].command(False, programs))
    text, everything = report("summary").stdout, report("summary", "--all").stdout
    assert re.search(r"(?m)^\d\. System calls: .* to save\n   .* in system calls", text)
    assert text.index("Try: ") < text.index("Split of") < text.index("The program's functions")
    assert "Nodes" not in text and "Transports" not in text and "Nodes" in everything
    assert max(map(len, text.splitlines())) <= 120 and len(text.splitlines()) <= 60
    summary = report_json("summary")
    tree = by_name(summary["tree"])
    assert tree["ask_for_parent"]["depth"] == tree["main"]["depth"] + 1
    assert tree["ask_for_parent"]["mean_s"] == approx(collapse("--time", "wall").count("ask_for_parent") / 999 / 2)


def test_a_healthy_job_gets_one_line(programs):
    run([*TWO_RANKS, "mpisample", programs["SLOW"], "work"])
    summary = report_json("summary")
    if not is_loaded(summary):
        assert summary["findings"] == []
        assert "\n\nNo straggler. No other finding: the job looks healthy.\n\n" in report("summary").stdout
    assert "healthy" not in report("summary", "--no-blame").stdout


def test_forked_children_share_their_parents_memory(build):
    run(["mpisample", build("forks_sharing.c"), 0])
    assert report_json("summary")["ranks"][0]["peak_rss_bytes"] == approx(200 << 20, rel=0.05)
    run(["mpisample", build("forks_sharing.c"), 50])
    assert report_json("summary")["ranks"][0]["peak_rss_bytes"] == approx((200 + 4 * 50) << 20, rel=0.05)


def test_diff_keeps_a_lack_of_cpus_apart(programs):
    for folder, start in (("shared", ["taskset", "-c", min(os.sched_getaffinity(0))]), ("apart", [])):
        run([*TWO_RANKS, *start, "mpisample", "-o", folder, programs["SLOW"], "work"])
    difference = report_json("diff", "shared", "apart")
    states = by_name(difference["states"], "state")
    assert states["preempted"]["before_s"] > 0.8 * states["compute"]["before_s"]
    assert abs(states["compute"]["change_s"]) < 0.3 * states["compute"]["before_s"]
    assert difference["caveats"][0].startswith("Before: Ranks lacked a CPU")
    assert "Before: Ranks lacked a CPU" in report("diff", "shared", "apart").stdout
