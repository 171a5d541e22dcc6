mpisample_folder(analysis
    USES model
    SOURCES
        call_totals.cpp
        costs/costs.cpp costs/efficiency.cpp costs/libraries.cpp costs/memory.cpp costs/placement.cpp costs/scaling.cpp
        messages/endpoint_store.cpp messages/endpoints.cpp messages/matching.cpp messages/message_summary.cpp
        mpi_state/blame.cpp mpi_state/frame_facts.cpp mpi_state/mpi_stacks.cpp mpi_state/rank_times.cpp
        mpi_state/python_stacks.cpp mpi_state/views.cpp
        openmp/openmp_summary.cpp openmp/team_blame.cpp openmp/teams.cpp
        report/call_graph.cpp report/difference.cpp report/lateness.cpp report/shown_profile.cpp report/summary.cpp
        report/details.cpp report/time_columns.cpp
        waiting/delays.cpp waiting/freshness.cpp waiting/hang.cpp waiting/meanwhile.cpp waiting/partners.cpp waiting/wait_graph.cpp
        waiting/who_waits.cpp)
