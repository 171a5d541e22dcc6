mpisample_room(unwind)

# The agent links this room but no C++ runtime. Only file_tables.cpp needs one, so it stays an object of its own.
target_include_directories(mpisample_unwind PRIVATE ${libdw_INCLUDE_DIRS})
target_compile_options(mpisample_unwind PRIVATE -fno-exceptions -U_GLIBCXX_ASSERTIONS)
set_source_files_properties(file_tables.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -fexceptions)
