mpisample_room(analysis mpisample_format mpisample_symbols CLI11::CLI11 Threads::Threads)

# A subfolder adds its own dependencies in a file called extra.cmake.
file(GLOB extras CONFIGURE_DEPENDS */extra.cmake)
foreach(extra ${extras})
    include(${extra})
endforeach()
