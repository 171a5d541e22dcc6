"""Usage: poisson.py SHARE
Solves a Poisson problem with PETSc on two ranks, of which the first has that share of the rows."""

import sys

import numpy
from petsc4py import PETSc  # type: ignore[import]

SIDE = 500
first_rows = int(float(sys.argv[1]) * SIDE) * SIDE
rows = numpy.arange(first_rows) if PETSc.COMM_WORLD.rank == 0 else numpy.arange(first_rows, SIDE * SIDE)
columns = rows[:, None] + numpy.array([-SIDE, -1, 0, 1, SIDE])
exists = (columns >= 0) & (columns < SIDE * SIDE)
starts = numpy.concatenate([[0], exists.sum(axis=1).cumsum()])
values = numpy.broadcast_to([-1.0, -1.0, 4.0, -1.0, -1.0], columns.shape)[exists]
matrix = PETSc.Mat().createAIJ([(len(rows), SIDE * SIDE)] * 2,
                               csr=(starts.astype("int32"), columns[exists].astype("int32"), values))
solution, source = matrix.createVecs()
source.set(1)
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType("gmres")
solver.getPC().setType("jacobi")
solver.setTolerances(rtol=0, atol=0, max_it=1200)
solver.solve(source, solution)
