mpisample_folder(unwind
    USES arch
    HEADERS_OF base
    SOURCES
        encoding.cpp entries.cpp expression.cpp file_tables.cpp row.cpp rule_cache.cpp step.cpp tables.cpp)

# The agent links this code but no C++ runtime library.
target_compile_options(mpisample_unwind PRIVATE -fno-exceptions -U_GLIBCXX_ASSERTIONS)
set_source_files_properties(file_tables.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -fexceptions)
target_include_directories(mpisample_unwind PRIVATE ${libdw_INCLUDE_DIRS})
