mpisample_command(mpisample mpisample_record)
add_dependencies(mpisample mpisample-agent mpisample-agent-patch mpisample-agent-mpi)
