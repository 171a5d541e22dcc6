! Rank 1 is late for an MPI_Allreduce that is called through mpi_f08.
program late_rank
    use mpi_f08
    implicit none
    integer :: rank, total
    double precision :: start

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    start = MPI_Wtime()
    do while (rank == 1 .and. MPI_Wtime() - start < 0.3d0)
    end do
    call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    call MPI_Finalize()
end program
