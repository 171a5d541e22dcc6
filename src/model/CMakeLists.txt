mpisample_folder(model
    USES base symbols runtimes format
    LIBRARIES CLI11::CLI11 Threads::Threads
    SOURCES
        chosen_samples.cpp code_names.cpp load_profile.cpp parallel.cpp profile.cpp run.cpp run_folders.cpp
        selection.cpp stack_map.cpp wording.cpp
        calls/named_paths.cpp calls/nesting.cpp calls/rank_reader.cpp calls/tick_scale.cpp)
