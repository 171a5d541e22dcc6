program regions
  use mpisample
  implicit none
  character(len=20) :: padded = "solve"
  integer :: step

  do step = 1, 4
    if (step == 4) call mpisample_pause()
    call mpisample_region_begin(padded)
    call mpisample_region_end("solve")
  end do
  call mpisample_resume()
  print "(a)", "done"
end program
