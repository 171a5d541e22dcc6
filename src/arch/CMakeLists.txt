string(TOLOWER ${CMAKE_SYSTEM_PROCESSOR} cpu)
set(cpu_folder ${CMAKE_CURRENT_SOURCE_DIR}/${cpu})
if(NOT EXISTS ${cpu_folder}/cpu.cmake)
    message(FATAL_ERROR "mpisample does not run on ${cpu}: src/arch has no folder for it")
endif()
include(${cpu_folder}/cpu.cmake)

# Code for the CPU that this build runs on. The agent links it, but no C++ runtime library.
mpisample_folder(arch
    HEADERS_OF base
    SOURCES
        ${cpu}/bare_code.cpp ${cpu}/registers.cpp)
target_compile_options(mpisample_arch PRIVATE -fno-exceptions -U_GLIBCXX_ASSERTIONS)
target_link_libraries(mpisample_arch_headers INTERFACE mpisample_base_headers)
file(CREATE_LINK ${cpu_folder} ${PROJECT_BINARY_DIR}/headers/arch/this_cpu SYMBOLIC)

# Code that reads the ELF files of any supported CPU.
add_library(mpisample_arch_files STATIC machine.cpp aarch64/machine.cpp x86_64/machine.cpp x86_64/stores.cpp)
target_link_libraries(mpisample_arch_files PUBLIC mpisample_arch_headers)

# The wrapper's side of patching, and the decoder from which it derives unwind rules.
add_library(mpisample_arch_patching STATIC)
if(cpu_can_patch)
    target_sources(mpisample_arch_patching PRIVATE ${cpu}/stub_code.cpp)
else()
    message(STATUS "mpisample will lack --trace and --trace-mpi-internals")
    target_sources(mpisample_arch_patching PRIVATE without_patching.cpp)
    target_compile_definitions(mpisample_arch_patching PRIVATE "MPISAMPLE_OBSTACLE=\"${cpu_obstacle_to_patching}\"")
endif()
if(cpu_can_decode)
    target_sources(mpisample_arch_patching PRIVATE ${cpu}/effects.cpp ${cpu}/instruction.cpp)
else()
    message(STATUS "mpisample will lack derived unwind rules")
    target_sources(mpisample_arch_patching PRIVATE without_decoder.cpp)
endif()
target_link_libraries(mpisample_arch_patching PUBLIC mpisample_arch_headers PRIVATE ${cpu_patching_libraries})

# Classifies the instructions of hot loops, for every CPU that this build has a decoder for.
add_library(mpisample_arch_operations STATIC operation.cpp aarch64/operation.cpp)
target_link_libraries(mpisample_arch_operations PUBLIC mpisample_arch_headers PRIVATE mpisample_base)
if(cpu STREQUAL aarch64)
    target_link_libraries(mpisample_arch_patching PRIVATE mpisample_arch_operations)
elseif(cpu_can_decode)
    target_sources(mpisample_arch_operations PRIVATE ${cpu}/operation.cpp)
    target_compile_definitions(mpisample_arch_operations PRIVATE MPISAMPLE_HAS_ZYDIS)
    target_link_libraries(mpisample_arch_operations PRIVATE mpisample_arch_patching ${cpu_patching_libraries})
endif()

# The agent compiles the assembly files itself.
set(MPISAMPLE_ARCH_DIR ${cpu_folder} PARENT_SCOPE)
set(MPISAMPLE_ARCH_AGENT_OPTIONS ${cpu_agent_options} PARENT_SCOPE)
set(MPISAMPLE_CAN_PATCH ${cpu_can_patch} PARENT_SCOPE)
