mpisample_folder(model
    USES base elf symbols runtimes format
    LIBRARIES Threads::Threads
    SOURCES
        chosen_samples.cpp code_names.cpp load_folded.cpp load_profile.cpp parallel.cpp profile.cpp run.cpp
        file_cache.cpp namesakes.cpp openmp_stacks.cpp principals.cpp region_openers.cpp run_folders.cpp sampled_code.cpp
        stack_map.cpp warnings.cpp workers.cpp
        calls/calls_in_order.cpp calls/chosen_calls.cpp calls/inlining.cpp
        calls/named_paths.cpp calls/nesting.cpp calls/read_counts.cpp calls/read_flow.cpp calls/read_turns.cpp
        calls/tick_scale.cpp)
