mpisample_room(output mpisample_analysis)

# A subfolder adds its own dependencies in a file called extra.cmake.
file(GLOB extras CONFIGURE_DEPENDS */extra.cmake)
foreach(extra ${extras})
    include(${extra})
endforeach()
