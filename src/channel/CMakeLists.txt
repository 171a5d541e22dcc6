mpisample_folder(channel
    HEADERS_OF unwind base arch format
    SOURCES
        environment.cpp labels.cpp loadable.cpp queue.cpp supplements.cpp)

# The agent links this code but no C++ runtime library.
target_compile_options(mpisample_channel PRIVATE -fno-exceptions -U_GLIBCXX_ASSERTIONS)
