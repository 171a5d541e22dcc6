# The agent runs inside other people's programs. It links only libc, since they bring their own C++ runtime. It binds
# its symbols at load time, since lazy binding would run the dynamic linker in a signal handler. It is compiled not to
# use the vector registers, which the hooks of traced functions do not save.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
mpisample_headers(agent)
set(core_sources
    loader/library_editor.cpp loader/link_maps.cpp loader/loaded_library.cpp loader/redirections.cpp
    process/channel_access.cpp process/next.cpp process/own_descriptors.cpp process/own_memory.cpp process/process.cpp
    process/scratch.cpp
    stacks/code_map.cpp stacks/openmp_regions.cpp stacks/python_frames.cpp stacks/supplements.cpp
    sampling/sampled_thread.cpp sampling/sampler.cpp sampling/signal_handler.cpp sampling/signal_masks.cpp
    sampling/signal_stacks.cpp sampling/triggers.cpp sampling/yield.cpp
    tracing/calls.cpp tracing/connection.cpp tracing/machine.cpp tracing/names.cpp tracing/regions.cpp
    libc/address_names.cpp libc/exec_calls.cpp libc/handles.cpp libc/jumps.cpp libc/memory_locks.cpp libc/raw_calls.cpp
    libc/seccomp.cpp libc/seccomp_filter.cpp libc/signal_calls.cpp libc/waiting_calls.cpp
    openmp/entries.cpp ${MPISAMPLE_ARCH_DIR}/openmp_stubs.S
    lifetime.cpp start.cpp
    ${MPISAMPLE_ARCH_DIR}/agent_entries.S ${MPISAMPLE_ARCH_DIR}/own_functions.S
    ${MPISAMPLE_ARCH_DIR}/redirection_stubs.S)

# mpisample_agent_core(NAME SOURCE...): the core and these sources. They are compiled together, so that a unity build
# can inline the tracer into the hooks, and the hooks into the stack walk.
function(mpisample_agent_core name)
    add_library(${name} OBJECT ${core_sources} ${ARGN})
    target_link_libraries(${name} PUBLIC mpisample_agent_headers mpisample_unwind mpisample_channel
                                         mpisample_format_headers mpisample_runtimes_headers)
    target_compile_options(${name} PUBLIC
        "$<$<COMPILE_LANGUAGE:CXX>:-O2;-fno-exceptions;-fno-rtti;-fno-threadsafe-statics;-fvisibility-inlines-hidden>"
        -fasynchronous-unwind-tables -ftls-model=initial-exec -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
    target_compile_options(${name} PRIVATE ${MPISAMPLE_ARCH_AGENT_OPTIONS}
        -fomit-frame-pointer $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-tree-loop-distribute-patterns>)
endfunction()

# mpisample_agent_library(NAME CORE): the preloadable libNAME.so.
add_custom_target(mpisample_agents)
function(mpisample_agent_library name core)
    add_library(${name} SHARED)
    add_dependencies(mpisample_agents ${name})
    target_link_libraries(${name} PRIVATE ${core} mpisample_agent_mpi Threads::Threads ${CMAKE_DL_LIBS} rt)
    target_link_options(${name} PRIVATE -Wl,-z,now -Wl,-z,defs -Wl,-z,nodelete -Wl,--exclude-libs,ALL -static-libgcc
                        -Wl,--version-script=${MPISAMPLE_ARCH_DIR}/agent_versions.map
                        -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libc/versions.map)
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${MPISAMPLE_PRIVATE_LIBDIR})
    install(TARGETS ${name} LIBRARY DESTINATION ${MPISAMPLE_PRIVATE_LIBDIR})
endfunction()

mpisample_agent_core(mpisample_agent without_patching.cpp)

include(mpi/generate.cmake)
add_library(mpisample_agent_mpi OBJECT
    mpi/abi.cpp mpi/collectives.cpp mpi/communicators.cpp mpi/counters.cpp mpi/dispatch.cpp mpi/handlers.cpp
    mpi/journal.cpp mpi/libraries.cpp mpi/members.cpp mpi/one_sided.cpp mpi/point_to_point.cpp mpi/probes.cpp
    mpi/requests.cpp mpi/sessions.cpp mpi/sites.cpp mpi/spellings.cpp mpi/variables.cpp)
target_link_libraries(mpisample_agent_mpi PRIVATE mpisample_agent)
target_include_directories(mpisample_agent_mpi PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# The handlers of frequent MPI functions are [[gnu::flatten]], so all that they call must be in one translation unit.
set_target_properties(mpisample_agent_mpi PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

mpisample_agent_library(mpisample-agent mpisample_agent)
if(MPISAMPLE_CAN_PATCH)
    mpisample_agent_core(mpisample_agent_patching
        patching/caller_code.cpp patching/hooked_calls.cpp patching/modules.cpp patching/stub_area.cpp
        patching/thunks.cpp patching/wrapper_link.cpp
        ${MPISAMPLE_ARCH_DIR}/thunk_area.S ${MPISAMPLE_ARCH_DIR}/trampolines.S)
    mpisample_agent_library(mpisample-agent-patch mpisample_agent_patching)
endif()
