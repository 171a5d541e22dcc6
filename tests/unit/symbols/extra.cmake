# For the system tests and bench/names.py, which compare names at addresses that no sample need have hit.
add_executable(name_addresses ${CMAKE_CURRENT_LIST_DIR}/tool/name_addresses.cpp)
target_link_libraries(name_addresses PRIVATE mpisample_symbols)
