mpisample_folder(symbols
    USES base elf runtimes
    LIBRARIES PkgConfig::libdw PkgConfig::libelf PkgConfig::liblzma Threads::Threads ${CMAKE_DL_LIBS}
    SOURCES
        debug_info.cpp debuginfod.cpp derived_names.cpp dwarf_file.cpp dwarf_names.cpp
        folded_functions.cpp inlined_calls.cpp kernel.cpp line_program.cpp module_files.cpp name_guesser.cpp
        origins.cpp plt.cpp spelling.cpp split_files.cpp split_unit.cpp symbol_tables.cpp symbolizer.cpp template_names.cpp xz.cpp)
