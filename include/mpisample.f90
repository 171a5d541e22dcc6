! Named regions for mpisample, in Fortran. Compile this file with the program. Without mpisample the calls do nothing.
!
!     use mpisample
!     call mpisample_region_begin("solve")
!     ...
!     call mpisample_region_end("solve")
module mpisample
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: mpisample_region_begin, mpisample_region_end, mpisample_pause, mpisample_resume

  abstract interface
    subroutine annotate_function(annotation, name, length) bind(c)
      import :: c_char, c_int, c_size_t
      integer(c_int), value :: annotation
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length
    end subroutine
  end interface

  interface
    type(c_funptr) function dlsym(handle, name) bind(c, name="dlsym")
      import :: c_char, c_funptr, c_ptr
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
    end function

    type(c_ptr) function dlerror() bind(c, name="dlerror")
      import :: c_ptr
    end function
  end interface

  ! The agent's entry point, or 0 without one. It is one word, so threads that race to look it up cannot see half of it.
  integer(c_intptr_t), parameter :: not_looked_up = -1
  integer(c_intptr_t), volatile, save :: address = not_looked_up

contains

  ! Begins a region on the calling thread. Trailing blanks are no part of the name.
  recursive subroutine mpisample_region_begin(name)
    character(len=*), intent(in) :: name
    call annotate(1_c_int, name)
  end subroutine

  ! Ends the calling thread's innermost region of that name.
  recursive subroutine mpisample_region_end(name)
    character(len=*), intent(in) :: name
    call annotate(2_c_int, name)
  end subroutine

  ! Stops sampling and tracing in the whole process, until mpisample_resume. Pauses do not nest.
  recursive subroutine mpisample_pause()
    call annotate(3_c_int, " ")
  end subroutine

  recursive subroutine mpisample_resume()
    call annotate(4_c_int, " ")
  end subroutine

  recursive subroutine annotate(annotation, name)
    integer(c_int), intent(in) :: annotation
    character(len=*), intent(in) :: name
    procedure(annotate_function), pointer :: agent
    type(c_ptr) :: ignored

    if (address == not_looked_up) then
      address = transfer(dlsym(c_null_ptr, "mpisample_annotate_v1" // c_null_char), address)
      if (address == 0) ignored = dlerror()
    end if
    if (address == 0) return
    call c_f_procpointer(transfer(address, c_null_funptr), agent)
    call agent(annotation, name, int(len_trim(name), c_size_t))
  end subroutine

end module
