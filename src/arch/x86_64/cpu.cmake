# These keep the agent off the vector registers.
set(cpu_agent_options -mno-sse -mno-mmx)

find_package(zydis 4 QUIET)
if(zydis_FOUND)
    set(cpu_can_patch ON)
    set(cpu_patching_libraries Zydis::Zydis)
else()
    message(STATUS "Zydis 4 was not found, which patching functions needs")
endif()
