mpisample_folder(runtimes
    USES base elf
    SOURCES
        algorithm_settings.cpp containers.cpp launchers.cpp libraries.cpp math_libraries.cpp patterns.cpp
        stack_walkers.cpp)
