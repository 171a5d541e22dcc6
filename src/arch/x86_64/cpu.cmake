# These keep the agent off the vector registers.
set(cpu_agent_options -mno-sse -mno-mmx)
# Binaries from before glibc 2.15 have this version of posix_spawn.
list(APPEND cpu_agent_options [[-DMPISAMPLE_OLD_SPAWN="GLIBC_2.2.5"]])

find_package(zydis 4 QUIET)
if(zydis_FOUND)
    set(cpu_can_decode ON)
    set(cpu_can_patch ON)
    set(cpu_patching_libraries Zydis::Zydis)
else()
    set(cpu_obstacle_to_patching "this mpisample was built without Zydis, which tracing functions needs. Install \
Zydis 4 (Debian: libzydis-dev) and build again")
    message(STATUS "Zydis 4 was not found, which patching functions needs")
endif()
