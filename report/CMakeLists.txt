mpisample_command(mpisample-report
    USES options output
    SOURCES
        callgraph_command.cpp command.cpp diff_command.cpp export_command.cpp hang_command.cpp html_command.cpp
        loops_command.cpp main.cpp messages_command.cpp predict_command.cpp scaling_command.cpp source_command.cpp
        summary_command.cpp trace_commands.cpp)

# CLI11 is slow to compile, and each subcommand's file needs it.
set_target_properties(mpisample-report PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
