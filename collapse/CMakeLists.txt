mpisample_command(mpisample-collapse USES output SOURCES diagnostics.cpp fold.cpp main.cpp options.cpp)
