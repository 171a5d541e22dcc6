find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

add_library(unit_main STATIC unit/main.cpp)
target_link_libraries(unit_main PUBLIC Catch2::Catch2)
target_compile_options(unit_main PRIVATE -O0)
add_custom_target(unit_tests)

# mpisample_unit_test(FOLDER FILE...): test_FOLDER tests src/FOLDER with these files from unit/FOLDER.
function(mpisample_unit_test folder)
    list(TRANSFORM ARGN PREPEND unit/${folder}/)
    add_executable(test_${folder} ${ARGN})
    target_link_libraries(test_${folder} PRIVATE mpisample_${folder} unit_main rapidcheck)
    target_compile_definitions(test_${folder} PRIVATE MPISAMPLE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data"
                               MPISAMPLE_SYSTEM_LIBRARIES="/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/")
    target_compile_options(test_${folder} PRIVATE -O0)
    add_dependencies(unit_tests test_${folder})
    add_test(NAME unit.${folder} COMMAND test_${folder})
    set_tests_properties(unit.${folder} PROPERTIES LABELS unit ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

mpisample_unit_test(base duty_cycle_test.cpp parsing_test.cpp unicode_test.cpp)
mpisample_unit_test(unwind depth_budget_test.cpp libdw_test.cpp)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64) # These make their frames and tables by hand.
    target_sources(test_unwind PRIVATE unit/unwind/odd_frames.S unit/unwind/tables_test.cpp unit/unwind/walk_test.cpp)
endif()
mpisample_unit_test(elf keep_test.cpp machine_test.cpp)
mpisample_unit_test(derive oracle_test.cpp)
mpisample_unit_test(symbols spelling_test.cpp)
mpisample_unit_test(runtimes launchers_test.cpp libraries_test.cpp)
mpisample_unit_test(channel channel_test.cpp)
mpisample_unit_test(format sample_file_test.cpp)
mpisample_unit_test(record core_kinds_test.cpp event_test.cpp ledger_test.cpp pace_test.cpp plan_test.cpp
                    push_schedule_test.cpp rate_test.cpp rules_test.cpp sample_log_test.cpp timeline_test.cpp)
mpisample_unit_test(model loading_test.cpp)
mpisample_unit_test(analysis freshness_test.cpp loops_test.cpp messages_test.cpp mpi_state_test.cpp rerun_test.cpp)
mpisample_unit_test(output folded_test.cpp reports_test.cpp)

# It steps through a million instructions.
target_compile_options(test_derive PRIVATE -O1)

add_library(unloading MODULE programs/unloading.c)
add_dependencies(test_unwind unloading)
target_compile_definitions(test_unwind PRIVATE MPISAMPLE_UNLOADING="$<TARGET_FILE:unloading>")
target_link_libraries(test_unwind PRIVATE mpisample_base PkgConfig::libdw ${CMAKE_DL_LIBS} Threads::Threads)

add_library(patch_entries MODULE programs/patching/entries.S)
target_link_options(patch_entries PRIVATE -Wl,-Bsymbolic)
set_target_properties(patch_entries PROPERTIES LINKER_LANGUAGE C)
add_dependencies(test_record patch_entries)
target_compile_definitions(test_record PRIVATE MPISAMPLE_ENTRIES="$<TARGET_FILE:patch_entries>")
# Traced calls are followed from the agent's call tree to the model.
target_link_libraries(test_record PRIVATE mpisample_agent_headers mpisample_analysis)

# bench/run gives it 500 jobs of up to 10,000 ranks.
add_executable(oracle oracle/job.cpp oracle/main.cpp oracle/recorder.cpp oracle/simulator.cpp)
target_link_libraries(oracle PRIVATE mpisample_analysis mpisample_record)
add_test(NAME oracle COMMAND oracle 1 80 500)

# For the system tests and bench/names.py, which compare names at addresses that no sample need have hit.
add_executable(name_addresses unit/symbols/tool/name_addresses.cpp)
target_link_libraries(name_addresses PRIVATE mpisample_symbols)

# mpisample_fuzzer(FOLDER WHAT): the libFuzzer target in fuzz/FOLDER_WHAT.cpp. Without libFuzzer it is only compiled.
function(mpisample_fuzzer folder what)
    set(name ${folder}_${what})
    if(MPISAMPLE_FUZZ)
        add_executable(fuzz_${name} fuzz/${name}.cpp)
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(fuzz_${name} OBJECT fuzz/${name}.cpp)
    endif()
    target_link_libraries(fuzz_${name} PRIVATE mpisample_${folder})
endfunction()

mpisample_fuzzer(unwind tables)
mpisample_fuzzer(elf image)
mpisample_fuzzer(format reader)
mpisample_fuzzer(record config)
mpisample_fuzzer(model trace)
