! Formatted output, most of whose time is the runtime's and not the kernel's.
program formatted
    implicit none
    integer :: i
    open(10, file="table.txt")
    do i = 1, 150000
        write(10, "(3es20.10)") i * 0.1d0, i * 0.2d0, i * 0.3d0
    end do
    close(10)
end program
