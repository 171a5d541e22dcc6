"""mpisample-collapse on a real recording, and on a larger run generated from it."""

import os
import pty
import re
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD, MPICH, TESTS, collapse, flamegraph_pl, need, run, start, unprivileged

RANKS = 24


@pytest.fixture(scope="module")
def phases(build):
    return build("phases.c", "-g", mpi=MPICH)


@pytest.fixture(scope="module")
def recorded(area, phases):
    folder = area / "phases.data"
    run([*MPICH.mpirun(2), "mpisample", "-o", folder, phases])
    return folder


@pytest.fixture(scope="module")
def large(area, recorded):
    folder = area / "large.data"
    run([BUILD / "bench/multiply_run", recorded, RANKS, 3, folder])
    return folder


@pytest.fixture
def copy(large):
    """The folder with the sample files of a copy of the large run, which is in the default place."""
    shutil.copytree(large, "mpisample.data")
    return next(Path("mpisample.data").glob("*/ranks-0"))


def refusal(*arguments, status=1):
    result = run(["mpisample-collapse", *arguments], status=status)
    assert result.stdout == ""
    return result.stderr


def weights(*profiles):
    return sum((Counter({tuple(frames): count for frames, count in profile.stacks}) for profile in profiles), Counter())


def test_output_is_sorted_and_flamegraph_reads_all_of_it(recorded):
    profile = collapse(recorded)
    lines = profile.text.encode().splitlines()
    assert lines == sorted(lines) and len(weights(profile)) == len(lines)
    assert profile.roots() == {"phases"}
    drawn = run(flamegraph_pl(), stdin_text=profile.text)
    assert f"all ({profile.total:,} samples" in drawn.stdout and "Ignored" not in drawn.stderr
    closing = rf"mpisample-collapse: 2 ranks, {profile.total} samples, [\d.]+% truncated, [\d.]+% lost"
    assert re.fullmatch(closing, profile.messages.splitlines()[-1])


def test_blocked_time_is_hinted_at_and_shown_on_request(recorded):
    cpu, wall = collapse(recorded), collapse(recorded, "--time", "wall")
    assert cpu.count("[blocked]") == 0 and "--time wall" in cpu.messages
    assert wall.count("pause_between", "[blocked]") > 1800 and "--time wall" not in wall.messages


def test_windows_add_up_to_the_whole(recorded):
    windows = [["--to", "0.7"], ["--from", "0.7", "--to", "900ms"], ["--from", "0.9"]]
    parts = [collapse(recorded, "--time", "wall", *window) for window in windows]
    assert weights(*parts) == weights(collapse(recorded, "--time", "wall"))
    assert parts[0].count("late") == 0 < parts[2].count("late")
    assert "The recording lasts" in refusal(recorded, "--from", "1h")


def test_root_frames_split_the_same_samples(large):
    split = collapse(large, "--by", "host,rank", "--by", "thread", "--ranks", "1,10-20:10")
    assert {tuple(frames[:2]) for frames, _ in split.stacks} == {("host_n0", f"rank_{rank}") for rank in (1, 10, 20)}
    assert split.text.encode().splitlines() == sorted(split.text.encode().splitlines())
    merged = Counter()
    for frames, count in split.stacks:
        merged[tuple(frames[3:])] += count
    assert merged == weights(collapse(large, "--ranks", "1,10,20"))


def test_threads_and_descriptors_do_not_change_the_result(large):
    limited = run([*unprivileged(), "sh", "-c", f"ulimit -n 12; exec mpisample-collapse -j 64 {large}"])
    assert limited.stdout == collapse(large, "-j", "1").text == collapse(large, "-j", "7").text


@pytest.mark.parametrize("options", [[], ["--by", "rank", "--lines"],
                                     ["--from", "1", "--view", "user", "--ranks", "3-4"]])
def test_shards_merge_to_the_same_bytes(large, options):
    for shard in range(3):
        run(["mpisample-collapse", large, *options, "--shard", f"{shard}/3", "-o", "part.%r.folded"])
    assert collapse(*Path().glob("part.*")).text == collapse(large, *options).text


def test_slurm_splits_the_work(large):
    need("srun")
    if os.geteuid() != 0:
        pytest.skip("a private Slurm needs root")
    run([TESTS / "with-slurm", "srun", "-N2", "-n5", "mpisample-collapse", large, "--shard", "auto", "-o", "part.%r"])
    parts = list(Path().glob("part.*"))
    assert len(parts) == 5 and collapse(*parts).text == collapse(large).text


def test_folded_files_of_other_tools_are_merged():
    Path("a").write_bytes(b"p;f 1\r\n\np;f (lib+0x1) 2\np;g\xff 4")
    assert collapse("a", "-", stdin_text="p;f 10\n").text == "p;f (lib+0x1) 2\np;f 11\np;g\\xff 4\n"
    assert "needs sample files" in refusal("a", "--ranks", "0", status=2)
    for text, fault in [("p;f 1\nhello\n", "line 2"), ("p;f 1 2\n", "two counts"), ("f 1\rg 2\r", "carriage"),
                        (f"f {2**63}\n" * 2, "64 bits")]:
        Path("bad").write_text(text)
        assert fault in refusal("bad")


def test_the_newest_run_is_taken_and_others_can_be_chosen(copy):
    run(["mpisample", "--", "sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done"])
    newest = collapse()
    assert "2 runs" in newest.messages and "phases" not in newest.roots()
    _, older, newer = [line.split() for line in run(["mpisample-collapse", "--list-runs"]).stdout.splitlines()]
    assert older[3] == str(RANKS) and newer[0] in newest.messages
    assert collapse("--run", older[0]).text == collapse(copy.parent).text == collapse(*copy.iterdir()).text


def test_a_run_is_its_folder_even_if_it_is_spread_over_hosts(copy, large):
    shutil.copytree(copy.parent, f"{copy.parent}.2")
    assert "claims" not in collapse("--run", f"{copy.parent.name}.2").messages
    for host, ranks in (("n1", range(10)), ("n2", range(10, RANKS))):
        folder = Path("by-host", host, *copy.parts[1:])
        folder.mkdir(parents=True)
        for rank in ranks:
            shutil.copy(copy / f"rank-{rank}.mps", folder)
    assert collapse("by-host").total == collapse(large).total


def test_a_newer_run_without_samples_is_not_passed_over_in_silence(copy):
    Path("mpisample.data/failed").mkdir()
    Path("mpisample.data/failed/.said-0").touch()
    assert "run failed in mpisample.data has no sample files" in refusal()


def test_missing_and_doubled_ranks_are_named(copy):
    once = collapse("--ranks", "9").total
    for rank in (2, 5, 6, RANKS - 1):
        (copy / f"rank-{rank}.mps").unlink()
    shutil.copy(copy / "rank-9.mps", copy / "rank-9.n1.77.mps")
    messages = collapse().messages
    assert f"missing ranks 2,5-6,{RANKS - 1}" in messages and "claims rank 9" in messages
    doubled = collapse("--ranks", "9")
    assert doubled.total == 2 * once and "missing" not in doubled.messages


def test_ranks_that_were_not_recorded_are_not_missing(phases):
    run([*MPICH.mpirun(2), "mpisample", "--ranks", "1", phases])
    assert "missing" not in collapse().messages
    assert "the run has rank 1" in refusal("--ranks", "0")


def test_bad_files_are_named_and_the_rest_is_used(copy):
    whole = weights(collapse("--by", "rank"))
    cut, changed = (bytearray((copy / f"rank-{rank}.mps").read_bytes()) for rank in (0, 1))
    changed[len(changed) // 2] ^= 0x10
    contents = [cut[:-40], changed, b"", b"something else entirely", cut[:8] + b"\x7f" + cut[9:]]
    for rank, content in enumerate(contents):
        (copy / f"rank-{rank}.mps").write_bytes(content)
    profile = collapse("--by", "rank")
    for text in ["rank 0 is incomplete", "rank-1.mps is damaged", "rank-2.mps is incomplete",
                 "rank-3.mps is not a sample file", "newer", "missing ranks 2-4"]:
        assert text in profile.messages
    assert not weights(profile) - whole and profile.count("rank_0") > 0


def test_damage_is_counted_in_the_time_that_was_asked_for(build):
    run(["mpisample", "-o", "run", build("record/workloads.c"), "three_states", 0.2])
    cpu, wall = (collapse("--time", kind, "run").total for kind in ("cpu", "wall"))
    file = next(Path("run").rglob("*.mps"))
    content = bytearray(file.read_bytes())
    for definitions in re.finditer(b"\xc5\x9a\2\0", bytes(content)):
        content[definitions.start() + 24] ^= 1
    file.write_bytes(content)
    for kind, total in (("cpu", cpu), ("wall", wall)):
        assert f"and {total} that depend on them" in refusal("--time", kind, "run")
    assert wall > cpu + 100


def test_a_running_job_shows_where_it_hangs(phases):
    job = start([*MPICH.mpirun(1), "mpisample", phases, "hang"])
    try:
        deadline = time.monotonic() + 60
        while not (profile := collapse("--time", "wall", status=None)).count("stuck"):
            assert time.monotonic() < deadline and job.poll() is None
            time.sleep(0.3)
        assert "incomplete" in profile.messages
    finally:
        job.send_signal(signal.SIGTERM)
        job.communicate()


def test_nothing_to_read_says_what_to_run():
    assert "mpirun -n 4 mpisample" in refusal()
    Path("mpisample.data").mkdir()
    assert "mpirun -n 4 mpisample" in refusal("-o", "out")
    assert not Path("out").exists()


def test_a_failed_write_is_an_error(recorded):
    assert "No space left" in refusal(recorded, "-o", "/dev/full")


@pytest.mark.parametrize("arguments", ["--by node", "--shard 3/3", "--shard 0/2 --blame", "--from 2 --to 1", "--from x",
                                       "--time user", "--ranks 3-1", "-j 0", "--nonsense"])
def test_a_wrong_command_line_has_status_2(arguments):
    assert arguments.split()[0] in refusal(*arguments.split(), status=2)


def test_progress_appears_only_on_a_terminal(large):
    model = next(large.rglob("rank-0.mps"))
    for link in range(300):
        os.symlink(model, f"{link}.mps")
    terminal, its_end = pty.openpty()
    process = start(["mpisample-collapse", "-j", "1", "-o", "out", "."], stderr=its_end)
    os.close(its_end)
    shown = b""
    while b" lost" not in shown:
        shown += os.read(terminal, 4096)
    os.close(terminal)
    assert process.wait() == 0 and re.search(rb"\[#* *\] \d+/300", shown)
    assert "/300" not in collapse(".", "-j", "1").messages
