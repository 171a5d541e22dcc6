mpisample_folder(elf
    USES base arch_files unwind
    LIBRARIES PkgConfig::libdeflate PkgConfig::zstd
    SOURCES
        compressed.cpp debug_frame.cpp excerpt.cpp excerpt_file.cpp extract.cpp file.cpp function_ranges.cpp
        identity.cpp image.cpp keep.cpp keep_kernel.cpp kept_copy.cpp kept_file.cpp kept_sections.cpp other_runs.cpp
        plt_stub.cpp references.cpp sectionless.cpp)
