"""However a job ends, each rank lacks at most its last second."""

import os
import signal
from pathlib import Path

import pytest

from harness import DEBIAN_MPIS, MPICH, collapse, run, start
from recording import ENGINES, RATE, children_of, state_of, wait_until, with_slurm


def progress(folder="."):
    """For each rank that has begun: its pid, the size of its job and its CPU seconds."""
    lines = [file.read_text().split() for file in sorted(Path(folder).glob("progress.*"))]
    return [(int(line[0]), int(line[1]), float(line[2])) for line in lines if line]


def is_under_way(folder="."):
    return len(progress(folder)) == 2 and all(seconds >= 1.3 for _, _, seconds in progress(folder))


def assert_little_is_lost(folder=".", ended=True):
    ranks = progress(folder)
    profile = collapse("--by", "rank", Path(folder, "mpisample.data"))
    assert [size for _, size, _ in ranks] == [2, 2]
    for rank, (pid, _, seconds) in enumerate(ranks):
        assert profile.count(f"rank_{rank}", "main", "works") / RATE >= max(seconds - 1, 0.1)
        if ended:
            wait_until(lambda: state_of(pid) in (None, "Z"), 10)
    return profile


def descendants(pid):
    return [each for child in children_of(pid) for each in [child, *descendants(child)]]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
@pytest.mark.parametrize("ending", ["abort", "crash", "ctrl-c", "kill"])
def test_under_mpirun(build, ending, mpi, engine):
    job = start([*mpi.mpirun(2), "mpisample", "--engine", engine, build("record/ends_badly.c", mpi=mpi), ending])
    if ending in ("ctrl-c", "kill"):
        wait_until(is_under_way)
        assert "incomplete" in assert_little_is_lost(ended=False).messages
    if ending == "ctrl-c":
        job.send_signal(signal.SIGINT)
    if ending == "kill":
        for pid in [job.pid, *descendants(job.pid)]:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
    job.communicate(timeout=60)
    assert ending != "abort" or job.returncode == 7
    assert_little_is_lost()


@pytest.mark.parametrize("engine", ENGINES)
def test_under_slurm(build, engine):
    program = build("record/ends_badly.c", mpi=MPICH)
    Path("job").write_text(f"""
        mkdir $1-$2; cd $1-$2
        srun -J $1-$2 -K --mpi=pmi2 -N2 -n2 mpisample --engine $1 {program} $2 2>log &
        case $2 in abort | crash) wait; exit ;; esac
        until [ "$(cat progress.* 2>/dev/null | awk '$3 >= 1.3' | wc -l)" = 2 ]; do sleep 0.1; done
        id=$(squeue -h -n $1-$2 -o %A)
        case $2 in
            scancel) scancel $id ;;
            kill) scancel --signal=KILL $id ;;
            ctrl-c) kill -INT $!; sleep 0.2; kill -INT $! ;;
        esac
        wait
    """)
    endings = ["abort", "crash", "scancel", "kill", "ctrl-c"]
    run(with_slurm("sh", "-c", "; ".join(f"bash -m job {engine} {ending}" for ending in endings)), timeout=300)
    for ending in endings:
        assert_little_is_lost(f"{engine}-{ending}")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_time_limit_under_slurm(build, engine):
    """Limits count in minutes, so the job's end is moved up. Slurm looks at them twice a minute."""
    program = build("record/ends_badly.c", mpi=MPICH)
    run(with_slurm("sh", "-c", f"""
        srun -t 5 --mpi=pmi2 -N2 -n2 mpisample --engine {engine} {program} hang 2>log &
        until [ "$(cat progress.* 2>/dev/null | awk '$3 >= 1.3' | wc -l)" = 2 ]; do sleep 0.1; done
        for id in $(squeue -h -o %A); do scontrol update JobId=$id EndTime=now+2; done
        wait
    """), timeout=200)
    assert "TIME LIMIT" in Path("log").read_text()
    assert_little_is_lost(".")


def test_slurms_signals_arrive_once(build):
    run(with_slurm("bash", "-c", f"""
        srun -u -n1 mpisample {build("record/counts_signals.c")} < <(until [ -e over ]; do sleep 0.1; done) >seen &
        until [ -s seen ]; do sleep 0.1; done
        scancel --signal=USR1 1; sleep 0.5; scancel --signal=RTMIN 1.0 || scancel --signal=34 1.0; sleep 0.5
        touch over; wait
    """))
    assert Path("seen").read_text().split()[1:] == ["10", "34"]
