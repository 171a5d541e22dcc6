"""The profiler's trouble is not the job's: the program runs on, and one message names cause and remedy."""

import os
import stat
from pathlib import Path

import pytest

from harness import MPICH, collapse, need, run, unprivileged
from recording import ENGINES, messages, sample_files

pytestmark = pytest.mark.parametrize("engine", ENGINES)


@pytest.fixture
def job(build, engine):
    """Runs ranks that each print a line, and gives the wrapper's messages."""
    def run_job(*options, ranks=4, before=(), seconds=0.05, **how):
        result = run([*before, *MPICH.mpirun(ranks), *how.pop("each", []), "mpisample", "--engine", engine, *options,
                      build("record/workloads.c"), "computes", seconds], **how)
        assert len(result.stdout.splitlines()) == ranks
        assert len(messages(result)) == len(result.stderr.splitlines())
        return messages(result)
    return run_job


def test_an_unwritable_folder(job):
    Path("closed").mkdir(0o555)
    [message] = job("-o", "closed/data", before=unprivileged())
    assert "Permission denied" in message and "-o" in message


def test_a_full_disk(job):
    if os.geteuid() != 0:
        pytest.skip("a small file system needs root")
    Path("small").mkdir()
    fill = 'mount -t tmpfs -o size=64k none small; cat /dev/zero >small/ballast 2>/dev/null; exec "$@"'
    [message] = job("-o", "small/data", before=[need("unshare"), "--mount", "sh", "-c", fill, "sh"])
    assert "No space left" in message and "-o" in message


def test_a_stalled_file_system(build, job):
    [message] = job("-o", "stalled", each=["env", f"LD_PRELOAD={build('record/stalls.c', '-shared', '-fPIC')}"])
    assert "stalled" in message and "-o" in message


def test_perf_forbidden(build, job):
    [message] = job(before=[build("record/without_perf.c")])
    assert "perf_event_open is forbidden" in message and "seccomp" in message
    assert collapse().total == pytest.approx(4 * 50, rel=0.25)


def run_limited(build, engine, limit):
    """Gives the lines on standard error of a program that has run to its end."""
    result = run([*unprivileged(), "prlimit", limit, "mpisample", "--engine", engine,
                  build("record/workloads.c"), "family", 0.2])
    assert len(result.stdout.split()) == 2
    return result.stderr.splitlines()


@pytest.mark.parametrize("limit", ["--nofile=20", "--as=200000000", "--memlock=0", "--stack=100000"])
def test_low_limits_that_are_enough(build, engine, limit):
    assert run_limited(build, engine, limit) == []
    assert collapse().count("in_thread") > 50


def test_perf_events_need_no_timer(build, engine):
    assert run_limited(build, engine, "--sigpending=0") == []
    assert collapse().count("in_thread") > 50


@pytest.mark.parametrize("limit", ["--nofile=5", "--nofile=9", "--nofile=14"])
def test_too_few_descriptors(build, engine, limit):
    [message] = run_limited(build, engine, limit)
    assert "runs unrecorded" in message and "ulimit -n" in message
    assert sample_files() == []


def test_a_low_limit_on_the_size_of_files(build, engine):
    said = [line for line in run_limited(build, engine, "--fsize=512") if "keep a copy" not in line]
    assert any("The recording ends here" in line for line in said)
    assert all("ulimit -f" in line for line in said)


def test_sixteen_ranks_with_little_locked_memory(job):
    assert job(ranks=16, seconds=0.1, before=[*unprivileged(), "prlimit", "--memlock=65536"]) == []
    profile = collapse("--by", "rank")
    for rank in range(16):
        assert profile.count(f"rank_{rank}", "main", "computes") >= 85


def test_files_honour_the_umask_and_hold_no_environment(job):
    secret = "correct-horse-battery-staple"
    assert job(ranks=1, umask=0o027, env={"PASSWORD": secret}) == []
    for path in Path("mpisample.data").rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) == (0o750 if path.is_dir() else 0o640)
    [file] = sample_files()
    chunks = file.read_bytes().split(b"\x28\xb5\x2f\xfd")[1:]
    text = "".join(unpack(b"\x28\xb5\x2f\xfd" + chunk) for chunk in chunks)
    assert "workloads" in text and secret not in text


def unpack(frame):
    Path("frame.zst").write_bytes(frame)
    return run([need("zstd"), "-dcf", "frame.zst"], status=None).stdout
