! The same calls through each Fortran binding: compile with -cpp and -DBINDING=1, 2 or 3.
program bindings
#if BINDING == 3
    use mpi_f08
    implicit none
    type(MPI_Request) :: requests(2)
    type(MPI_Comm) :: reversed
#elif BINDING == 2
    use mpi
    implicit none
    integer :: requests(2), reversed
#else
    implicit none
    include 'mpif.h'
    integer :: requests(2), reversed
#endif
    integer :: error, rank, length, i
    integer :: total(3), outgoing(5), incoming(8), gathered(3)
    character(len=MPI_MAX_OBJECT_NAME) :: name
    double precision :: start

    call MPI_Init(error)
    start = MPI_Wtime()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed, error)
    call MPI_Comm_set_name(reversed, 'backwards', error)
    call MPI_Comm_get_name(reversed, name, length, error)

    total = rank + 1
    do i = 1, 4
        call MPI_Allreduce(MPI_IN_PLACE, total, 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    end do
    gathered = rank + 1
    call MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, gathered, [1, 2], [0, 1], MPI_INTEGER, MPI_COMM_WORLD, error)

    outgoing = rank + 10
    do i = 1, 6
        call MPI_Irecv(incoming, 8, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, requests(1), error)
        call MPI_Isend(outgoing, 5, MPI_INTEGER, rank, i, reversed, requests(2), error)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    end do
    print *, rank, total, gathered, incoming(5), name(:length), MPI_Wtime() >= start
    call MPI_Finalize(error)
end program
