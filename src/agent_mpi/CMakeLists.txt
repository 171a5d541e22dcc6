include(generate.cmake)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
mpisample_agent_library(mpisample-agent-mpi ${sources} stubs_x86_64.S)
target_link_libraries(mpisample-agent-mpi PRIVATE mpisample_agent_patch_objects)
target_include_directories(mpisample-agent-mpi PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(mpisample-agent-mpi PRIVATE MPISAMPLE_MPI_SYMBOL_COUNT=${symbol_count})

# The observers of frequent functions are flattened, so they have to see all that they call.
set_target_properties(mpisample-agent-mpi PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
