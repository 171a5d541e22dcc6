mpisample_folder(runtimes
    USES base elf
    SOURCES
        launchers.cpp libraries.cpp patterns.cpp stack_walkers.cpp)
