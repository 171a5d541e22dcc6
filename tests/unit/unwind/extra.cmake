target_link_libraries(test_unwind PRIVATE mpisample_base PkgConfig::libdw ${CMAKE_DL_LIBS} Threads::Threads)
target_sources(test_unwind PRIVATE ${folder}/odd_frames.S)

add_library(unwind_farewell MODULE programs/farewell.c)
add_dependencies(test_unwind unwind_farewell)
target_compile_definitions(test_unwind PRIVATE MPISAMPLE_FAREWELL="$<TARGET_FILE:unwind_farewell>")
