cmake_minimum_required(VERSION 3.20)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of the Release build")
project(mpisample VERSION 0.3.0 DESCRIPTION "A sampling profiler for MPI jobs" LANGUAGES C CXX ASM)

option(MPISAMPLE_TESTS "Build the tests" OFF)
option(MPISAMPLE_WERROR "Treat compiler warnings as errors" OFF)
option(MPISAMPLE_SANITIZE "Build the libraries and unit tests with ASan and UBSan" OFF)
option(MPISAMPLE_FUZZ "Build the libFuzzer targets (needs clang)" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# Each uses only those before it.
foreach(folder base arch unwind elf derive runtimes symbols format channel agent record model analysis output)
    add_subdirectory(src/${folder})
endforeach()
add_subdirectory(wrapper)
add_subdirectory(options)
add_subdirectory(collapse)
add_subdirectory(report)
add_subdirectory(bench)

# What programs include to name regions. Module files differ by compiler, so the Fortran module comes as source.
install(FILES include/mpisample.h include/mpisample.f90 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

include(cmake/Packaging.cmake)
if(MPISAMPLE_PORTABLE)
    include(packaging/portable/bundle.cmake)
endif()

if(MPISAMPLE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
