mpisample_folder(derive
    USES base arch_patching unwind elf
    SOURCES
        flow.cpp frame_state.cpp module_rules.cpp rule_writer.cpp)
target_include_directories(mpisample_derive PRIVATE ${libdw_INCLUDE_DIRS})
