mpisample_folder(analysis
    USES arch_operations model
    SOURCES
        call_totals.cpp
        costs/costs.cpp costs/efficiency.cpp costs/libraries.cpp costs/memory.cpp costs/placement.cpp costs/scaling.cpp
        findings/burdens.cpp findings/findings.cpp findings/in_ranks.cpp findings/inside_mpi.cpp findings/late_code.cpp
        findings/phases.cpp findings/threads.cpp
        hang/awaited.cpp hang/freshness.cpp hang/hang.cpp hang/snapshot.cpp
        loops/loop_nest.cpp loops/loops.cpp
        messages/endpoint_store.cpp messages/endpoints.cpp messages/matching.cpp messages/message_summary.cpp
        messages/counted_messages.cpp messages/queues.cpp messages/traffic_blocks.cpp
        sites/call_sites.cpp sites/wrappers.cpp
        mpi_state/frame_facts.cpp mpi_state/mechanisms.cpp mpi_state/mpi_stacks.cpp mpi_state/rank_times.cpp
        mpi_state/own_code.cpp mpi_state/python_stacks.cpp mpi_state/views.cpp
        openmp/openmp_summary.cpp openmp/team_blame.cpp openmp/teams.cpp
        replay/clock_offsets.cpp replay/critical_path.cpp replay/delay_costs.cpp replay/intervals.cpp replay/lanes.cpp
        replay/needs.cpp replay/order.cpp replay/rerun.cpp replay/stand_ins.cpp replay/weights.cpp
        report/call_graph.cpp report/difference.cpp report/lateness.cpp report/shown_profile.cpp report/summary.cpp
        report/details.cpp report/function_tree.cpp report/time_columns.cpp report/what_if.cpp
        waiting/blame.cpp waiting/charges.cpp waiting/code_paths.cpp waiting/excess.cpp waiting/meanwhile.cpp
        waiting/mixes.cpp waiting/prediction.cpp waiting/replayed_run.cpp waiting/restate.cpp
        waiting/sampled_turns.cpp waiting/stretch_mixes.cpp waiting/who_waits.cpp)
