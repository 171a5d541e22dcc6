# What an agent needs in order to patch functions. The plain agent lacks it, so that a default run does not map it.
add_library(mpisample_agent_patch_objects OBJECT early_start.cpp thunk_area.S)
target_link_libraries(mpisample_agent_patch_objects PRIVATE mpisample_agent_objects)
target_link_options(mpisample_agent_patch_objects INTERFACE -Wl,-z,initfirst)
set_target_properties(mpisample_agent_patch_objects PROPERTIES CXX_VISIBILITY_PRESET hidden)

mpisample_agent_library(mpisample-agent-patch)
target_link_libraries(mpisample-agent-patch PRIVATE mpisample_agent_patch_objects)
