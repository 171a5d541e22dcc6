from mpi4py import MPI

world = MPI.COMM_WORLD
sent, received = bytearray(4096 * world.size), bytearray(4096 * world.size)
end = MPI.Wtime() + 1
while world.bcast(MPI.Wtime() < end):
    for _ in range(100):
        world.Alltoall(sent, received)
