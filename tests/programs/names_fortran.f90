! Spends its time in module procedures and in an OpenMP region.
module ocean
    implicit none
    private
    public :: advect, mix
    real, volatile :: sink = 0
contains
    subroutine flux()
        real :: start, now
        integer :: i
        call cpu_time(start)
        do
            do i = 1, 200000
                sink = sink + 1
            end do
            call cpu_time(now)
            if (now - start > 0.05) exit
        end do
    end subroutine

    subroutine advect()
        call flux()
    end subroutine

    subroutine mix()
        integer :: i
        !$omp parallel do num_threads(1)
        do i = 1, 30000000
            sink = sink + 1
        end do
    end subroutine
end module

program names
    use ocean
    call advect()
    call mix()
end program
