mpisample_command(mpisample-collapse USES options output SOURCES diagnostics.cpp fold.cpp main.cpp options.cpp)
