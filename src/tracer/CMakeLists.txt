mpisample_room(tracer mpisample_format mpisample_patch Threads::Threads)

# What programs include to name regions. Module files differ by compiler, so the Fortran module comes as source.
install(FILES ${PROJECT_SOURCE_DIR}/include/mpisample.h ${PROJECT_SOURCE_DIR}/include/mpisample.f90
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
