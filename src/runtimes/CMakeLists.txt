mpisample_folder(runtimes
    USES base elf
    SOURCES
        containers.cpp launchers.cpp libraries.cpp patterns.cpp stack_walkers.cpp)
