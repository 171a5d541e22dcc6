mpisample_folder(channel
    HEADERS_OF unwind base arch format
    SOURCES
        environment.cpp labels.cpp loadable.cpp queue.cpp supplements.cpp)

# The agent links this folder but no C++ runtime.
target_compile_options(mpisample_channel PRIVATE -fno-exceptions -U_GLIBCXX_ASSERTIONS)
