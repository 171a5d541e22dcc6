"""Programs that spend known times in known places."""

import os
import shutil
from pathlib import Path

import pytest

from harness import MPICH, collapse, run, unprivileged
from recording import ENGINES, RATE, highest_rates, in_order, messages, record, tick_rate, wait_until, whole_share
from reporting import chromium, report, report_json


@pytest.fixture
def workloads(build):
    return build("record/workloads.c")


def clocks(result):
    """The program's own CPU and elapsed seconds, in sampling periods."""
    return [float(seconds) * RATE for seconds in result.stdout.split()]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("before", [[], unprivileged()], ids=["as is", "unprivileged"])
def test_known_shares_and_their_total(workloads, engine, before):
    result, profile = record("--engine", engine, workloads, "shares", before=before)
    for name, share in [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)]:
        assert profile.count("main", "shares", name) / profile.total == pytest.approx(share, abs=0.02)
    assert profile.total == pytest.approx(clocks(result)[0], rel=0.03)
    assert list(highest_rates()) == ["perf_events"]


@pytest.mark.parametrize("optimisation", ["-O2", "-O0"])
def test_user_system_and_blocked_time_each_have_their_stack(build, optimisation):
    result, profile = record(build("record/workloads.c", optimisation), "three_states", before=unprivileged(),
                             time_kind="wall")
    assert profile.count("main", "computes") - profile.count("computes", "[blocked]") == pytest.approx(RATE, rel=0.1)
    assert profile.count("main", "reads", "[kernel]") == pytest.approx(RATE, rel=0.1)
    assert profile.count("main", "sleeps", "[blocked]") == pytest.approx(RATE, rel=0.1)
    assert profile.total == pytest.approx(clocks(result)[1], rel=0.02)
    assert "--time wall" in collapse().messages
    assert list(highest_rates()) == ["perf_events"]


def test_the_ring_gives_unprivileged_system_time_to_no_function(workloads):
    _, profile = record("--engine", "ring", workloads, "three_states", 0.5, before=unprivileged(), time_kind="wall")
    assert profile.count_if(lambda frames: frames == ["workloads", "[kernel]"]) == pytest.approx(RATE / 2, rel=0.1)
    assert profile.count("reads") - profile.count("reads", "[blocked]") < 0.05 * RATE
    assert profile.count("main", "sleeps", "[blocked]") == pytest.approx(RATE / 2, rel=0.1)


def test_the_ring_shows_kernel_frames_where_allowed(workloads):
    if os.geteuid() != 0:
        pytest.skip("kernel frames need privilege")
    _, profile = record("--engine", "ring", workloads, "three_states", 0.3)
    assert profile.count_if(in_order("main", "reads", "vfs_read_[k]")) > 0.2 * RATE


def test_time_given_up_in_sched_yield_is_charged_to_its_caller(workloads):
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    result, profile = record(workloads, "crowded", 0.3, before=one_cpu, time_kind="wall")
    assert profile.count("yields_until_done") > 0.85 * profile.count("main")
    assert profile.count("main") == pytest.approx(clocks(result)[1], rel=0.1)


def test_a_long_sleep_is_not_charged_for_the_naps_before_it(workloads):
    _, profile = record(workloads, "naps_then_sleeps", 0.5, time_kind="wall")
    assert profile.count("sleeps") == pytest.approx(RATE / 2, rel=0.1)


def test_page_faults_are_charged_to_the_code_that_takes_them(workloads):
    _, profile = record(workloads, "faults", 0.5, before=unprivileged())
    assert profile.count("faults") > 0.9 * profile.total
    assert profile.count_if(lambda frames: frames[-2:] == ["faults", "[kernel]"]) > 0.2 * profile.total


@pytest.mark.parametrize("engine", ENGINES)
def test_two_callers_of_one_large_frame_are_never_confused(workloads, engine):
    _, profile = record("--engine", engine, "-F", 5000, workloads, "two_callers", 0.5)
    assert profile.count("first_caller", "leaf_of_second") + profile.count("second_caller", "leaf_of_first") == 0
    outer = "main" if engine == "agent" else "[truncated: stack copy ended]"
    for leaf in ("leaf_of_first", "leaf_of_second"):
        assert profile.count(outer, leaf) == profile.count(leaf) > 500


def test_deep_recursion_is_whole_up_to_the_limit_and_marked_beyond(workloads):
    _, profile = record(workloads, "deep", 0.3)
    whole = profile.count_if(lambda frames: "main" in frames and frames.count("recurse") == 1000)
    assert whole >= profile.count("computes") > 0.25 * RATE
    _, profile = record("-F", 20000, workloads, "too_deep", 0.1)
    assert profile.count("[truncated: too deep]", "computes") == profile.count("computes") > 0


def test_the_ring_counts_what_it_misses_of_brief_threads(workloads):
    result, profile = record("--engine", "ring", workloads, "brief_threads", before=unprivileged())
    assert profile.total == pytest.approx(clocks(result)[0], rel=0.05)


@pytest.mark.parametrize("engine", ENGINES)
def test_threads_and_forked_children_are_followed(workloads, engine):
    _, profile = record("--engine", engine, workloads, "family", 0.3, before=unprivileged())
    assert profile.count("in_thread") == pytest.approx(0.3 * RATE, rel=0.1)
    assert profile.count("main", "in_child") == pytest.approx(0.3 * RATE, rel=0.1)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("starter", [
    ["sh", "-c", 'exec "$@"', "sh"],
    ["bash", "-c", '"$@"; true', "bash"],
    ["env", "-i", "LD_PRELOAD=libm.so.6"],
    ["/usr/bin/python3", "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"],
    ["/usr/bin/python3", "-c", "import os, sys; os.system(' '.join(sys.argv[1:]))"],
], ids=["exec", "script", "own preload", "subprocess", "system"])
def test_a_program_that_another_starts_is_followed(workloads, engine, starter):
    _, profile = record("--engine", engine, *starter, workloads, "two_callers", 0.2)
    outer = ["workloads", "main"] if engine == "agent" else ["workloads"]
    assert profile.count(*outer, "large_frame") >= 0.85 * 0.2 * RATE


def test_static_programs_get_the_ring_also_behind_a_script(build):
    program = build("record/workloads.c", "-static")
    result, profile = record(program, "computes", 0.3, before=unprivileged())
    assert messages(result) == []
    assert profile.count("main", "computes") == pytest.approx(0.3 * RATE, rel=0.05)
    for script in ('"$0" computes 0.5; true', 'exec "$0" computes 0.5'):
        _, profile = record("sh", "-c", script, program, before=unprivileged())
        assert profile.count("workloads", "main", "computes") > 0.75 * 0.5 * RATE
        assert profile.total == pytest.approx(0.5 * RATE, rel=0.05)


@pytest.mark.parametrize("workload,function", [("masked", "computes"), ("without_descriptors", "computes"),
                                               ("handles_signal", "in_handler"), ("coroutine", "computes")])
def test_awkward_places_are_sampled_whole(workloads, workload, function):
    _, profile = record(workloads, workload, 0.3, before=unprivileged())
    assert profile.count(function) == pytest.approx(0.3 * RATE, rel=0.07)
    assert whole_share(profile) > 0.99


@pytest.mark.parametrize("forbid_perf", [False, True])
def test_time_with_signals_blocked_behind_our_back_is_sampled_or_lost(build, workloads, forbid_perf):
    before = [build("record/without_perf.c")] if forbid_perf else []
    _, profile = record(workloads, "masked_by_system_call", 0.5, before=before)
    assert profile.count("computes") + profile.count("[lost]") == pytest.approx(0.5 * RATE, rel=0.07)
    assert (profile.count("computes") == 0) == forbid_perf


def test_timers_stand_in_where_perf_is_forbidden(build, workloads):
    result, profile = record(workloads, "three_states", 0.5, time_kind="wall",
                             before=[*unprivileged(), build("record/without_perf.c")])
    assert len(messages(result)) == 1 and "timers" in result.stderr
    assert profile.count("computes") - profile.count("computes", "[blocked]") == pytest.approx(RATE / 2, rel=0.1)
    assert profile.count("main", "reads", "[kernel]") == pytest.approx(RATE / 2, rel=0.1)
    assert profile.count("main", "sleeps", "[blocked]") == pytest.approx(RATE / 2, rel=0.1)


def test_every_report_says_that_timers_were_used_and_their_rate(build, workloads):
    result, profile = record(workloads, "computes", 0.2, before=[build("record/without_perf.c")])
    timers, warning = f"sampled by CPU timers at {tick_rate()} Hz", "paced by the clock can be misjudged"
    assert f"{tick_rate()} Hz" in result.stderr and warning in result.stderr
    assert profile.messages.endswith(timers + "\n") and warning in profile.messages
    text = " ".join(report("summary").stdout.split())
    assert timers in text and warning in text and "999 Hz" not in text
    summary = report_json("summary")
    assert summary["sampling"] == [dict(by="cpu_timers", ranks=1, highest_hz=tick_rate(), lowest_hz=tick_rate())]
    assert any(warning in caveat for caveat in summary["caveats"])
    report("html", "-o", "page.html")
    with chromium() as browser:
        browser.get(Path("page.html").resolve().as_uri())
        wait_until(lambda: timers in browser.find_element("id", "facts").text)
        assert warning in browser.find_element("tag name", "body").text


def test_timers_slower_than_the_ticks_are_reported_at_their_own_rate(build, workloads):
    run([build("record/without_perf.c"), "mpisample", "-F", 50, workloads, "computes", 0.2])
    assert highest_rates() == {"cpu_timers": 50}


def test_timers_in_some_ranks_are_reported_for_those(build, workloads):
    job = ["mpisample", "-F", RATE, workloads, "computes", 0.2]
    run([*MPICH.mpirun(2), "sh", "-c", '[ $PMI_RANK = 0 ] || exec "$0" "$@"; exec "$@"',
         build("record/without_perf.c"), *job])
    assert f"sampled at 999 Hz, and by CPU timers at {tick_rate()} Hz in 1 of 2 ranks" in report("summary").stdout


def test_a_process_that_refuses_perf_events_is_reported_as_sampled_by_timers():
    script = ("import ctypes, threading; PR_SET_DUMPABLE = 4; ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0); "
              "threading.Thread(target=sum, args=[range(10**7)]).start()")
    run([*unprivileged(), "mpisample", "-F", RATE, "/usr/bin/python3", "-c", script])
    assert highest_rates()["cpu_timers"] == tick_rate()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("link", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_reused_address_belongs_to_the_library_of_its_time(build, engine, link):
    libraries = [build("record/plugin.c", "-shared", "-fPIC", link, f"-DBUSY={name}")
                 for name in ("short_one", "other_one")]
    result, profile = record("--engine", engine, build("record/plugin_host.c"), *libraries)
    assert len(set(result.stdout.split())) == 1
    assert profile.count("main", "short_one") == pytest.approx(100, rel=0.15)
    assert profile.count("main", "other_one") == pytest.approx(200, rel=0.15)


def test_the_agent_is_found_under_a_prefix_that_ld_preload_cannot_spell(area, workloads):
    prefix = Path("my tools: é")
    prefix.mkdir()
    run(["cp", "-r", area / "bin", area / "lib", prefix])
    result = run([prefix / "bin/mpisample", "sh", "-c", '"$0" two_callers 0.1; true', workloads])
    assert result.stderr == ""
    assert collapse().count("main", "large_frame") > 80


@pytest.mark.parametrize("engine", ENGINES)
def test_a_library_that_is_rebuilt_before_its_first_sample_keeps_its_names(build, engine):
    for name in ("old", "new"):
        shutil.copy(build("record/plugin.c", "-shared", "-fPIC", f"-DBUSY={name}_code"), f"{name}.so")
    script = ("import ctypes, os, time; library = ctypes.CDLL('./old.so'); time.sleep(1.5); "
              "os.rename('new.so', 'old.so'); library.plugin_work(ctypes.c_double(0.1))")
    _, profile = record("--engine", engine, "/usr/bin/python3", "-c", script, before=unprivileged())
    assert profile.count("plugin_work", "old_code") > 80


def test_a_long_end_of_the_process_counts_under_exit(build):
    run(["mpisample", build("record/leaves_memory.c")])
    profile = collapse()
    stackless = profile.count_if(lambda frames: frames[1] in ("[kernel]", "[lost]"))
    assert profile.count("exit", "[kernel]") > stackless
