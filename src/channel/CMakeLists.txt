# The agent links this room but no C++ runtime.
mpisample_room(channel)
target_compile_options(mpisample_channel PRIVATE -fno-exceptions -U_GLIBCXX_ASSERTIONS)
