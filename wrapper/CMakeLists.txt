mpisample_command(mpisample USES record SOURCES main.cpp)
add_dependencies(mpisample mpisample_agents)
