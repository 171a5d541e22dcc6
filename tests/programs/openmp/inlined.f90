! Everything but `burn` is inlined into the main program, and each region follows the end of another subroutine.
module stages
  use omp_lib
  implicit none
  real(8), volatile :: sink = 0
contains
  subroutine burn()
    real(8) :: start
    start = omp_get_wtime()
    do while (omp_get_wtime() - start < 0.02d0)
      sink = sink + 1
    end do
  end subroutine
  subroutine prepare()
    sink = sink * 2
  end subroutine
  subroutine first()
    !$omp parallel num_threads(2)
    call burn()
    !$omp end parallel
    sink = sink + 1
  end subroutine
  subroutine second()
    !$omp parallel num_threads(2)
    call burn()
    sink = 0
    !$omp end parallel
    sink = sink + 2
  end subroutine
  subroutine step()
    call prepare()
    call first()
    call second()
  end subroutine
end module

program inlined
  use stages
  integer :: i
  do i = 1, 10
    call step()
  end do
end program
