"""Ranks and runs under real launchers."""

import os
import shutil
from pathlib import Path

import pytest

from harness import COMPILING_MPIS, DEBIAN_MPIS, INTEL_MPI, MPICH, OPENMPI, collapse, run, start
from recording import ALLTOALL, ENGINES, messages, sample_files, wait_until, with_slurm


@pytest.fixture
def busy(build):
    return [build("record/workloads.c"), "computes", 0.05]


def ranks(*arguments):
    return sorted(int(root.removeprefix("rank_")) for root in collapse("--by", "rank", *arguments).roots())


def runs(folder="mpisample.data"):
    return sorted(Path(folder).iterdir())


@pytest.mark.parametrize("mpi", [*COMPILING_MPIS, INTEL_MPI])
def test_runs_at_the_same_time_and_after_each_other_stay_apart(busy, mpi):
    jobs = [start([*mpi.mpirun(3), "mpisample", *busy]) for _ in range(2)]
    assert [(job.communicate()[1], job.returncode) for job in jobs] == [("", 0)] * 2
    run([*mpi.mpirun(2), "mpisample", *busy])
    assert sorted(ranks(folder) for folder in runs()) == [[0, 1], [0, 1, 2], [0, 1, 2]]
    assert ranks() == [0, 1]


def test_hydra_with_a_pmi_port(busy):
    run([MPICH.tool("mpirun"), "-pmi-port", "-n", 2, "mpisample", *busy])
    assert ranks() == [0, 1]


@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_mpmd_with_both_sides_and_one_side_wrapped(build, mpi):
    program = [build(ALLTOALL, mpi=mpi), 64, 0.05]
    result = run([*mpi.mpirun(1), "mpisample", *program, ":", "-n", 2, "mpisample", "-F", 500, *program])
    assert result.stdout.startswith("3 ranks")
    assert ranks() == [0, 1, 2]
    run([*mpi.mpirun(1), *program, ":", "-n", 1, "mpisample", *program])
    assert ranks() == [1]
    assert "missing" in collapse().messages


@pytest.mark.parametrize("engine", ENGINES)
def test_slurm(build, engine):
    wrapper = f"mpisample --engine {engine} -o"
    openmpi, mpich = (f"{build(ALLTOALL, mpi=mpi)} 64 0.02" for mpi in (OPENMPI, MPICH))
    Path("batch").write_text(f"""#!/bin/sh -e
        mpirun.openmpi --bind-to none --mca btl self,tcp -n 4 {wrapper} in-batch-%j {openmpi}
        mpirun.mpich -n 4 {wrapper} hydra {mpich}
        {wrapper} lone {mpich}
        {wrapper} lone {mpich}
        mpirun.openmpi -n 1 srun --overlap --mpi=pmi2 -N2 -n4 {wrapper} nested {mpich}
    """)
    result = run(with_slurm("sh", "-ec", f"""
        sbatch -Q --wait -N2 -n4 -o batch.log batch || cat batch.log >&2
        cat batch.log
        OMPI_MCA_btl=self,tcp srun --mpi=pmix -N2 -n4 {wrapper} pmix {openmpi}
        srun --mpi=pmi2 -N2 -n4 {wrapper} pmi2 {mpich}
    """))
    assert [line[0] for line in result.stdout.splitlines() if "ranks exchanged" in line] == list("4411444"), result
    for folder in ("in-batch-1", "hydra", "nested", "pmix", "pmi2"):
        assert len(runs(folder)) == 1
        assert ranks(folder) == [0, 1, 2, 3]
    assert len(runs("lone")) == 2
    assert collapse("--by", "host", "pmi2").roots() == {"host_n1", "host_n2"}


def test_slurm_copies_the_wrapper_and_runs_a_heterogeneous_step(work, busy):
    job = " ".join(map(str, busy))
    result = run(with_slurm("salloc", "-Q", "-N2", "-n3", "sh", "-ec", f"""
        srun -n1 -N1 --bcast={work}/copy "$(command -v mpisample)" -o copied {job}
        srun -n2 -N1 mpisample -o parts {job} : -n1 -N1 mpisample -o parts {job}
    """))
    assert Path("copy").exists() and messages(result) == []
    assert collapse("copied").count("main", "computes") > 0
    assert [ranks(folder) for folder in runs("parts")] == [[0, 1, 2]]


def test_a_copy_of_the_wrapper_that_is_first_on_the_path_finds_its_agent(work, busy):
    shutil.copy(shutil.which("mpisample"), work)
    result = run([work / "mpisample", "--engine", "agent", *busy], env={"PATH": f"{work}:{os.environ['PATH']}"})
    assert messages(result) == [] and collapse().count("main", "computes") > 0


def test_two_commands_under_one_launch_are_two_runs(busy):
    run([*MPICH.mpirun(2), "sh", "-c", 'mpisample "$@"; mpisample "$@"', "sh", *busy])
    assert [ranks(folder) for folder in runs()] == [[0, 1], [0, 1]]


def test_an_unknown_launcher_names_its_variable(busy):
    for rank in range(3):
        run(["mpisample", "--rank-variable", "MY_TASK", *busy], env={"MY_TASK": str(rank)})
    assert ranks() == [0, 1, 2]
    assert "MY_TASK" in run(["mpisample", "--rank-variable", "MY_TASK", *busy], 125).stderr


def test_two_claims_to_one_rank_both_keep_their_data(busy):
    claim = {"PMI_RANK": "0", "PMI_SIZE": "2"}
    first = start(["mpisample", "sh", "-c", '"$@"; until [ -e over ]; do sleep 0.1; done', "sh", *busy], env=claim)
    wait_until(sample_files)
    second = run(["mpisample", *busy], env=claim)
    Path("over").touch()
    first.communicate()
    assert "same rank" in second.stderr
    assert collapse().count("computes") == pytest.approx(100, rel=0.15)


def test_ranks_that_are_not_chosen_run_untouched():
    show_parent = ["sh", "-c", "echo $PMI_RANK $(cat /proc/$PPID/comm)"]
    result = run([*MPICH.mpirun(4), "mpisample", "--ranks", "1-3:2", *show_parent])
    assert sorted(line[0] for line in result.stdout.splitlines() if "mpisample" in line) == ["1", "3"]
    assert [file.name for file in sample_files()] == ["rank-1.mps", "rank-3.mps"]


def test_wrapping_the_launcher_gets_a_hint():
    assert "mpisample PROGRAM" in messages(run(["mpisample", *MPICH.mpirun(1), "true"]))[0]
