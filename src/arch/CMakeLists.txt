mpisample_headers(arch)
target_link_libraries(mpisample_arch_headers INTERFACE mpisample_base_headers)

# What the agent is built with. It compiles these itself.
set(MPISAMPLE_ARCH_DIR ${CMAKE_CURRENT_SOURCE_DIR}/x86_64 PARENT_SCOPE)
