target_link_libraries(test_unwind PRIVATE mpisample_base PkgConfig::libdw ${CMAKE_DL_LIBS} Threads::Threads)
target_sources(test_unwind PRIVATE ${folder}/odd_frames.S)
