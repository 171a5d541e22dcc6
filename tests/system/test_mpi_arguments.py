"""The entry points pass on all of an MPI function's arguments, and read nothing behind them."""

import re

import pytest

from harness import BUILD, CONDA_MPICH, OPENMPI, run

IN_REGISTERS = 6


@pytest.mark.parametrize("options", [[], ["--trace-mpi"]])
def test_a_call_at_the_top_of_a_fibres_stack(build, options):
    assert run([*OPENMPI.mpirun(1), "mpisample", *options, build("mpi_trace/fibre.c", mpi=OPENMPI)]).stdout == "1 1 4\n"


def test_a_collective_leaves_the_data_below_a_small_fibres_stack_alone(build):
    assert run([*OPENMPI.mpirun(2), "mpisample", build("mpi_trace/small_fibre.c", mpi=OPENMPI)]).stdout == "0\n0\n"


@pytest.mark.parametrize("mpi", [OPENMPI, CONDA_MPICH])
def test_the_numbers_of_arguments_are_those_of_mpis_header(mpi):
    header = run([*mpi.compiler(), "-E", "-P", "-x", "c", "-"], stdin_text="#include <mpi.h>\n").stdout
    prototypes = dict(re.findall(r"\bint\s+(MPIX?_\w+)\s*\(([^()]*)\)", header))
    rows = re.findall(r'^{"(\w+)".*{(.*)}},$', (BUILD / "src/agent/functions.inc").read_text(), re.MULTILINE)
    declared = [(name, listed, prototypes[name]) for name, listed in rows if name in prototypes]
    assert len(declared) > 300
    for name, listed, prototype in declared:
        ours, theirs = listed.count("Arg::"), prototype.count(",") + 1
        assert max(ours, IN_REGISTERS) == max(theirs, IN_REGISTERS), name
        if not re.search("^MPI_T_|_(c2f|f2c|c2f08|f082c|toint|fromint)$", name):
            # Fortran adds the error code, and the length of each text.
            ours, theirs = ours + 1 + listed.count("Arg::text"), theirs + 1 + len(re.findall(r"\bchar\b", prototype))
            assert max(ours, IN_REGISTERS) == max(theirs, IN_REGISTERS), name
