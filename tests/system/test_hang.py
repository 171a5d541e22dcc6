"""Jobs that hang, and correct jobs that are asked while they look so."""

import json
import sys
import time
from pathlib import Path

import pytest

from harness import DEBIAN_MPIS, MPICH, OPENMPI, PROGRAMS, start
from reporting import YIELDING, hanging, report, report_json

DEADLOCK = [("MPI_Barrier", [1], None), ("MPI_Recv", [2], 77), ("MPI_Barrier", [1], None)]


def stands(hang):
    return [(rank["call"], rank["waits_for"], rank["tag"]) for rank in hang["ranks"]]


@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_a_deadlock_is_explained(build, mpi):
    with hanging(mpi, build("waits.c", mpi=mpi), "deadlock") as hang:
        assert stands(hang) == DEADLOCK and sorted(hang["cycle"]) == [1, 2]
    assert "rank 2, tag 77" in report("hang").stdout.replace("\n", " ")
    assert "hung" in report_json("summary")["verdict"]


def test_the_rank_at_the_root_is_named(build):
    with hanging(OPENMPI, build("waits.c", mpi=OPENMPI), "absent") as hang:
        assert hang["roots"] == [1] and hang["ranks"][1]["function"] == "culprit" and "seems" in hang["verdict"]


def test_python_names_its_function_with_a_library_that_is_loaded_late():
    pytest.importorskip("mpi4py")
    Path("job.py").write_text("from mpi4py import MPI\nworld = MPI.COMM_WORLD.Dup()\ndef fetch():\n"
                              "    world.Recv(bytearray(1), 2, 77)\nworld.rank == 1 and fetch()\nworld.Barrier()\n")
    with hanging(OPENMPI, sys.executable, "job.py") as hang:
        assert stands(hang) == DEADLOCK
        assert hang["ranks"][1]["function"].startswith("py::fetch") and hang["ranks"][1]["line"] == 4


@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_stuck_sends_are_called_sends_and_have_their_line(build, mpi):
    lines = (PROGRAMS / "hangs.c").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "The stuck send" in text)
    with hanging(mpi, build("hangs.c", "-g", "-pthread", mpi=mpi), "sends") as hang:
        assert stands(hang) == [("MPI_Wait", [(rank + 1) % 3], 6) for rank in range(3)] and len(hang["cycle"]) == 3
        assert {(rank["operation"], Path(rank["file"]).name, rank["line"]) for rank in hang["ranks"]} == {
            ("send", "hangs.c", line)}
    for rank in report_json("summary")["ranks"]:
        assert rank["mpi_wait_s"] > 10 * rank["mpi_transfer_s"]


def test_a_skipped_collective_on_a_file_is_a_deadlock(build):
    with hanging(MPICH, build("hangs.c", "-g", "-pthread", mpi=MPICH), "file") as hang:
        assert [rank["call"] for rank in hang["ranks"]] == ["MPI_File_set_size", "MPI_Barrier", "MPI_File_set_size"]
        assert hang["ranks"][0]["waits_for"] == [1] and 1 in hang["cycle"]


@pytest.mark.parametrize("scene", ["trickle", "left_early", "helper_thread"])
@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_a_correct_job_is_not_deadlocked_while_it_runs(build, mpi, scene):
    job = start([*mpi.mpirun(3), "mpisample", build("hangs.c", "-g", "-pthread", mpi=mpi), scene], env=YIELDING)
    try:
        deadline, seconds_in_mpi = time.monotonic() + 60, []
        while not seconds_in_mpi or seconds_in_mpi[-1] - seconds_in_mpi[0] < 2.5:
            assert time.monotonic() < deadline
            time.sleep(0.4)
            answer = report("hang", "--json", status=None)
            if answer.returncode != 0:
                continue
            hang = json.loads(answer.stdout)
            assert hang["cycle"] == [] and "deadlock" not in hang["verdict"], hang["verdict"]
            if hang["ranks"][0]["call"] in ("MPI_Bcast", "MPI_Reduce", "MPI_Test"):
                assert scene == "left_early" or not hang["hung"], hang["verdict"]
                seconds_in_mpi.append(time.monotonic())
    finally:
        Path("go").touch()
        assert job.wait(timeout=60) == 0
