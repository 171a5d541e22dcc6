mpisample_command(mpisample-report mpisample_output)

# CLI11 is slow to compile, and each subcommand's file needs it.
set_target_properties(mpisample-report PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
