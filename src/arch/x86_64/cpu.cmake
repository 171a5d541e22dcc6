# These keep the agent off the vector registers.
set(cpu_agent_options -mno-sse -mno-mmx)
# Binaries from before glibc 2.15 have this version of posix_spawn.
list(APPEND cpu_agent_options [[-DMPISAMPLE_OLD_SPAWN="GLIBC_2.2.5"]])

find_package(zydis 4 QUIET)
if(zydis_FOUND)
    set(cpu_can_patch ON)
    set(cpu_patching_libraries Zydis::Zydis)
else()
    message(STATUS "Zydis 4 was not found, which patching functions needs")
endif()
