"""The entry points pass on all of an MPI function's arguments, and read nothing behind them."""

import re

import pytest

from harness import BUILD, CONDA_MPICH, OPENMPI, run

IN_REGISTERS = 6


@pytest.mark.parametrize("options", [[], ["--trace-mpi"]])
def test_a_call_at_the_top_of_a_fibres_stack(build, options):
    assert run([*OPENMPI.mpirun(1), "mpisample", *options, build("mpi_trace/fibre.c", mpi=OPENMPI)]).stdout == "1 1 4\n"


@pytest.mark.parametrize("mpi", [OPENMPI, CONDA_MPICH])
def test_the_numbers_of_arguments_are_those_of_mpis_header(mpi):
    header = run([*mpi.compiler(), "-E", "-P", "-x", "c", "-"], stdin_text="#include <mpi.h>\n").stdout
    prototypes = dict(re.findall(r"\bint\s+(MPIX?_\w+)\s*\(([^()]*)\)", header))
    entries = re.findall(r"entry (\w+), \d+, (\d+), (\w+), (\d+)", (BUILD / "src/agent/symbols.inc").read_text())
    declared = {function: prototypes[name] for name, function, _, _ in entries if name in prototypes}
    assert len(declared) > 300
    for name, function, binding, words in entries:
        if function in declared:
            added = 1 + len(re.findall(r"\bchar\b", declared[function])) if binding == "fortran" else 0
            assert max(int(words), IN_REGISTERS) == max(declared[function].count(",") + 1 + added, IN_REGISTERS), name
