! As kernels.c.
subroutine stencil(n, a, b)
    integer :: n, i
    real(8) :: a(n), b(n)
    do i = 2, n - 1  ! 64
        a(i) = 0.25d0 * (b(i - 1) + b(i + 1)) + 0.5d0 * b(i)
    end do
end subroutine

subroutine whole_array(n, a, b)
    integer :: n
    real(8) :: a(n), b(n)
    a = sqrt(b) * 2  ! 64
end subroutine

subroutine sweep(n, a, b)
    integer :: n, i
    real(8) :: a(n), b(n)
    do i = 2, n  ! 64
        a(i) = b(i) - 0.5d0 * a(i - 1)
    end do
end subroutine

program kernels
    integer :: kernel, round, n
    real :: start, now
    real(8) :: a(4096), b(4096)
    n = size(a) + 1 - command_argument_count()
    a = 1
    call random_number(b)
    do kernel = 1, 3
        call cpu_time(start)
        now = start
        do while (now - start < 0.12)
            do round = 1, 100
                if (kernel == 1) call stencil(n, a, b)
                if (kernel == 2) call whole_array(n, a, b)
                if (kernel == 3) call sweep(n, a, b)
            end do
            call cpu_time(now)
        end do
    end do
    print *, a(7)
end program
