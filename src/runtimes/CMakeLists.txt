mpisample_folder(runtimes
    USES base
    SOURCES
        launchers.cpp libraries.cpp)
