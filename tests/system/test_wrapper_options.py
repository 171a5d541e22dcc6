import socket
from pathlib import Path

import pytest

from harness import collapse, run, unprivileged
from recording import ENGINES, RATE, messages, record, sample_files


@pytest.fixture
def workloads(build):
    return build("record/workloads.c")


def has_counters():
    return any(line.split()[:3] == ["hardware", "counters", "yes"]
               for line in run(["mpisample", "--check", "--engine", "ring"]).stdout.splitlines())


@pytest.mark.parametrize("arguments,hint", [
    ([], "no program"), (["--frequenzy", "5", "true"], "--help"), (["-F", "0", "true"], "from 1 to"),
    (["-F", "1e9", "true"], "from 1 to"), (["-F", "9", "-c", "9", "true"], "one of them"),
    (["-c", "5", "true"], "nanoseconds"), (["--ranks", "3-1", "true"], "0,4-7"), (["--engine", "x", "true"], "ring"),
    (["-e", "task-clok", "true"], "Did you mean 'task-clock'"), (["--delay", "soon", "true"], "seconds"),
    (["--max-size", "10", "true"], "at least"), (["-o", "a%z", "true"], "%j"), (["-o", "%q{UNSET}", "true"], "UNSET"),
    (["--run-name", "../x", "true"], "-o"), (["--engine", "ring", "--trace-mpi", "true"], "agent"),
    (["-o"], "--output"),
])
def test_usage_errors_name_the_remedy_and_start_nothing(arguments, hint):
    assert hint in run(["mpisample", *arguments], 125).stderr
    assert list(Path().iterdir()) == []


def test_help_version_and_lists():
    assert "mpirun -n 4 mpisample" in run(["mpisample", "--help"]).stdout
    assert run(["mpisample", "--version"]).stdout.startswith("mpisample ")
    assert "\ntask-clock " in run(["mpisample", "--list-events"]).stdout


def test_check_names_what_is_missing(build):
    check = ["mpisample", "--check"]
    assert "yes  samples are taken by perf events" in run([*unprivileged(), *check]).stdout
    assert "paranoid 1 or less" in run([*unprivileged(), *check]).stdout
    assert "seccomp" in run([build("record/without_perf.c"), *check]).stdout
    assert "Not a directory" in run(["mpisample", "--check", "-o", "/dev/null/x"], 1).stdout


def test_placeholders():
    run(["mpisample", "-o", "a/%j.%h.%q{CASE}.100%%", "--", "true"], env={"SLURM_JOB_ID": "17", "CASE": "x y"})
    assert len(sample_files(f"a/17.{socket.gethostname()}.x y.100%")) == 1


def test_twins_yield_to_options(workloads):
    twins = {"MPISAMPLE_FREQUENCY": "100", "MPISAMPLE_OUTPUT": "twin"}
    run(["mpisample", workloads, "computes", 0.2], env=twins)
    assert collapse("twin").total == pytest.approx(20, abs=2)
    run(["mpisample", "-c", 500_000, "-oown", workloads, "computes", 0.2], env=twins)
    assert collapse("own").total == pytest.approx(400, rel=0.05)
    assert "MPISAMPLE_MAX_SIZE" in run(["mpisample", "true"], 125, env={"MPISAMPLE_MAX_SIZE": "big"}).stderr


@pytest.mark.parametrize("engine", ENGINES)
def test_delay_and_duration_bound_the_recording_only(workloads, engine):
    result, profile = record("--engine", engine, "--delay", 0.2, "--duration", "300ms", workloads, "shares", 1.2,
                             time_kind="wall")
    assert float(result.stdout.split()[0]) >= 1.2
    assert profile.total == pytest.approx(0.3 * RATE, rel=0.1)
    assert profile.count("sixty") > 0.9 * profile.total
    assert "incomplete" not in profile.messages


@pytest.mark.parametrize("engine", ENGINES)
def test_what_max_size_leaves_out_is_counted(workloads, engine):
    result, profile = record("--engine", engine, "-F", 20000, "--max-size", "6K", workloads, "shares", 1,
                             before=unprivileged())
    assert sample_files()[0].stat().st_size <= 6 * 1024
    assert "--max-size" in result.stderr and "--max-size" in profile.messages
    assert profile.count("sixty") > 0 and profile.count("[lost]") > 0
    assert profile.total == pytest.approx(20000, rel=0.05)


def test_threads_that_start_after_max_size_do_not_pass_for_the_main_one(workloads):
    result, _ = record("-F", 20000, "--max-size", "4K", workloads, "late_sleeper", 0.6)
    assert "--max-size" in result.stderr
    main_thread = collapse("--time", "wall", "--threads", "main")
    assert main_thread.total == pytest.approx(20000 * float(result.stdout.split()[1]), rel=0.1)


@pytest.mark.parametrize("options", [["--engine", "agent", "-c", 64], ["-c", 64], []])
def test_an_event_that_is_not_time(workloads, options):
    result, profile = record("-e", "page-faults", *options, workloads, "faults", 0.2, before=unprivileged())
    assert messages(result) == []
    assert profile.count("main", "faults") > max(0.9 * profile.total, 50)


def test_a_hardware_event_without_counters_says_so_and_runs_on(workloads):
    if has_counters():
        pytest.skip("this machine has hardware counters")
    result, profile = record("-e", "cycles", workloads, "computes", 0.1)
    assert "hardware counters" in messages(result)[0]
    assert profile.count("computes") > 80


def test_cycles(workloads):
    if not has_counters():
        pytest.skip("this machine has no hardware counters")
    _, profile = record("-e", "cycles", workloads, "shares", before=unprivileged())
    assert profile.count("main", "sixty") / profile.total == pytest.approx(0.6, abs=0.1)
