"""From mpirun to a flame graph, on real MPIs and real applications."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import (COMPILING_MPIS, DEBIAN_MPIS, INTEL_MPI, OPENMPI, PROGRAMS, collapse, flamegraph_pl, need, run,
                     unprivileged)
from recording import ALLTOALL, ENGINES, in_order, messages, record, whole_share

WHOLE = {"agent": 0.995, "ring": 0.99}


def record_job(mpi, *command, engine="auto"):
    result, profile = record("--engine", engine, *command, before=[*unprivileged(), *mpi.mpirun(2)])
    assert messages(result) == []
    assert profile.count("[lost]") < 0.05 * profile.total
    return profile


@pytest.mark.parametrize("engine", ENGINES)
def test_the_flame_graph_reaches_from_main_into_open_mpis_plugins(build, engine):
    profile = record_job(OPENMPI, build(ALLTOALL, mpi=OPENMPI), 1024, 1, engine=engine)
    path = in_order("main", "MPI_Alltoall", "ompi_coll_base_alltoall_", "opal_progress")
    assert profile.count_if(lambda frames: path(frames) and "mca_btl_vader" in frames[-1]) > 0.02 * profile.total
    assert whole_share(profile) >= WHOLE[engine]
    picture = ElementTree.fromstring(run(flamegraph_pl(), stdin_text=profile.text).stdout)
    titles = {title.text.split(" (")[0] for title in picture.iter("{http://www.w3.org/2000/svg}title")}
    assert {"main", "MPI_Alltoall", "opal_progress"} <= titles


@pytest.mark.parametrize("mpi,engine",
                         [*((mpi, "agent") for mpi in COMPILING_MPIS),
                          *((mpi, "ring") for mpi in DEBIAN_MPIS)])
def test_a_large_alltoall_has_whole_stacks(build, mpi, engine):
    """The shares of its time depend on the load, so guests check those."""
    profile = record_job(mpi, build(ALLTOALL, mpi=mpi), 1 << 20, 1.5, engine=engine)
    assert whole_share(profile) >= WHOLE[engine]
    without_stack = profile.count_if(lambda frames: frames[1:] == ["[kernel]"])
    if engine == "agent":
        assert profile.count("main", "MPI_Alltoall", "[kernel]") > 0 and without_stack < 0.05 * profile.total
    else:
        assert without_stack == profile.count("[kernel]") > 0


@pytest.mark.parametrize("engine", ENGINES)
def test_lammps(engine):
    shutil.copy("/usr/share/lammps/examples/melt/in.melt", ".")
    Path("in.melt").write_text(Path("in.melt").read_text() + "\nrun 750\n")
    profile = record_job(OPENMPI, need("lmp"), "-in", "in.melt", "-log", "none", "-screen", "none", engine=engine)
    assert whole_share(profile) >= WHOLE[engine]
    assert profile.count_if(in_order("LAMMPS_NS::Verlet::run", "LAMMPS_NS::PairLJCut::compute")) > 0.2 * profile.total


def test_hpcc(hpcc_input):
    assert whole_share(record_job(OPENMPI, need("hpcc"))) >= WHOLE["agent"]
    assert "Success=1" in Path("hpccoutf.txt").read_text()


@pytest.fixture
def hpcc_input():
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    lines[5], lines[10] = "400 Ns", "1 Ps"
    Path("hpccinf.txt").write_text("\n".join(lines) + "\n")


def test_imb_on_intel_mpi():
    profile = record_job(INTEL_MPI, INTEL_MPI.tool("IMB-MPI1"), "Alltoall", "-msglog", "10:20", "-time", "0.2")
    assert whole_share(profile) >= WHOLE["agent"]
    assert profile.count("MPI_Alltoall") > 0


def test_mpi4py():
    shutil.copy(PROGRAMS / "record/alltoall_loop.py", ".")
    profile = record_job(OPENMPI, "/usr/bin/python3", "alltoall_loop.py")
    assert whole_share(profile) >= WHOLE["agent"]
    assert profile.count_if(in_order("Py_BytesMain", "MPI_Alltoall")) > 0.3 * profile.total


def test_openmp_threads(build):
    profile = record_job(OPENMPI, build("record/hybrid.c", "-fopenmp", mpi=OPENMPI))
    assert whole_share(profile) >= WHOLE["agent"]
    assert profile.count("in_parallel") == pytest.approx(2 * 3 * 300, rel=0.1)
    assert len(collapse("--by", "thread").roots()) >= 3


def test_fortran_with_large_frames(build):
    profile = record_job(OPENMPI, build("record/large_frames.f90", "-frecursive", "-fno-inline", mpi=OPENMPI))
    assert whole_share(profile) >= WHOLE["agent"]
    assert profile.count_if(in_order("main", "ocean::step", "ocean::advect", "MPI_Allreduce")) > 0.5 * profile.total
