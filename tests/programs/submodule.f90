! A procedure that is private to a submodule, whose symbol has a dot in it.
module physics
  real(8), volatile :: total = 0
  interface
    module subroutine step()
    end subroutine
  end interface
end module

submodule (physics) inner
contains
  module subroutine step()
    call helper()
  end subroutine

  subroutine helper()
    total = total + 1
  end subroutine
end submodule

program ocean
  use physics
  integer :: k
  do k = 1, 20
    call step()
  end do
end program
