! Two frames of 1 MB each above MPI_Allreduce. Build with -frecursive, which puts the arrays on the stack.
module ocean
  use mpi
  implicit none
contains
  subroutine advect(total)
    real(8), intent(inout) :: total
    real(8) :: field(131072), sums(4096)
    integer :: error
    field(1:4096) = total
    call MPI_Allreduce(field, sums, 4096, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD, error)
    total = sums(1)
  end subroutine

  subroutine step(total)
    real(8), intent(inout) :: total
    real(8), volatile :: work(131072)
    integer :: round
    do round = 1, 100
      work(round) = total
      call advect(total)
    end do
  end subroutine
end module

program model
  use ocean
  implicit none
  real(8) :: elapsed, start
  integer :: error
  call MPI_Init(error)
  start = MPI_Wtime()
  elapsed = 0
  do while (elapsed < 1)
    elapsed = MPI_Wtime() - start
    call step(elapsed)
  end do
  call MPI_Finalize(error)
end program
