"""Recording onto a stand-in for NFS, and `hang` on files that lag. platforms_nfs.py has a real server."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import OPENMPI, collapse, run, start
from recording import RATE, sample_files, wait_until
from reporting import YIELDING, report, report_json


@pytest.fixture
def nfs(build):
    return {"LD_PRELOAD": str(build("record/like_nfs.c", "-shared", "-fPIC")), "PUSHES": str(Path("pushes").absolute())}


def pushes():
    """The file's size at each."""
    return [int(size) for size in Path("pushes").read_text().split()] if Path("pushes").exists() else []


def until_pushed(count):
    return ["sh", "-c", f'until [ "$(cat pushes 2>/dev/null | wc -l)" -ge {count} ]; do sleep 0.1; done']


def test_a_small_job_pushes_as_it_writes(nfs):
    run(["mpisample", *until_pushed(3)], env=nfs, timeout=60)
    assert 0 < pushes()[0] < pushes()[1] < pushes()[2]


def test_no_other_file_system_is_synced(nfs):
    run(["mpisample", "sleep", 1], env={**nfs, "LOCAL_FILE_SYSTEM": "1"})
    assert pushes() == [] and report_json("hang")["as_of_s"] is None


def test_a_rank_of_a_huge_job_waits_for_its_turn(nfs):
    run(["mpisample", "sleep", 1], env={**nfs, "PMI_RANK": "1", "PMI_SIZE": "100000"})
    assert pushes() == [] and len(sample_files()) == 1


def test_a_slow_push_loses_nothing(nfs, build):
    result = run(["mpisample", build("record/workloads.c"), "computes", 1], env={**nfs, "PUSH_SECONDS": "2"})
    profile = collapse()
    assert len(pushes()) >= 1 and "stalled" not in result.stderr and "incomplete" not in profile.messages
    assert profile.count("main", "computes") == pytest.approx(RATE, rel=0.1)


def test_a_push_that_never_ends_holds_up_no_program(nfs):
    script = f"{until_pushed(1)[2]}; echo done; exit 3"
    result = run(["mpisample", "sh", "-c", script], env={**nfs, "PUSH_SECONDS": "10000"}, status=3, timeout=60)
    assert result.stdout == "done\n" and "has stalled" in result.stderr


def test_an_error_from_a_push_is_reported(nfs):
    assert "Disk quota exceeded" in run(["mpisample", *until_pushed(1)], env={**nfs, "PUSH_FAILS": "1"}).stderr


def test_ranks_that_waited_for_each_other_at_different_times_are_no_deadlock(nfs, build):
    """Rank 0 waits for rank 1, and later rank 1 for rank 0. The file of rank 0 has come only as far as the first."""
    job = start([*OPENMPI.mpirun(2), "mpisample", build("takes_turns.c", mpi=OPENMPI)], env={**nfs, **YIELDING},
                stdout=subprocess.DEVNULL)

    def when_waiting(rank):
        def has_waited():
            return '"hung": true' in (text := report("hang", "--json", status=None).stdout) and \
                f"Rank {1 - rank} is outside MPI" in text
        wait_until(has_waited)
        return [file.read_bytes() for file in sample_files()]

    try:
        early = when_waiting(0)
        early_as_of = report_json("hang")["as_of_s"]
        Path("next").touch()
        late = when_waiting(1)
    finally:
        os.kill(job.pid, signal.SIGTERM)
        job.communicate(timeout=60)
    for file, content in zip(sample_files(), [early[0], late[1]]):
        file.write_bytes(content)

    hang = report_json("hang")
    assert hang["cycle"] == [] and [rank["call"] for rank in hang["ranks"]] == ["MPI_Recv", None]
    assert hang["as_of_s"] == pytest.approx(early_as_of, abs=1.5) and hang["age_s"] > 1
    assert "this is how the ranks stood at" in " ".join(report("hang").stdout.split())
