# The build tree has the layout of an installation, so the commands find their libraries the same way in both.
set(MPISAMPLE_PRIVATE_LIBDIR lib/mpisample)

add_compile_options(-Wall -Wextra $<$<BOOL:${MPISAMPLE_WERROR}>:-Werror> -ffunction-sections -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    add_compile_options(-Wno-restrict) # It mistakes assigning a literal to a std::string for an overlap: GCC bug 105329.
endif()
if(CMAKE_UNITY_BUILD)
    # GCC takes the included sources for headers.
    add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endif()
add_link_options(-Wl,--gc-sections -Wl,--as-needed)
if(MPISAMPLE_SANITIZE OR MPISAMPLE_FUZZ)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
    add_link_options(-fsanitize=address,undefined)
endif()
if(MPISAMPLE_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# mpisample_room(NAME LIBRARY...): the static library mpisample_NAME, from the sources in and below this folder.
function(mpisample_room name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    add_library(mpisample_${name} STATIC ${sources})
    target_include_directories(mpisample_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(mpisample_${name} PUBLIC ${ARGN})
    set_target_properties(mpisample_${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# mpisample_command(NAME LIBRARY...): the installed program NAME, from the sources in this folder.
function(mpisample_command name)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    add_executable(${name} ${sources})
    target_link_libraries(${name} PRIVATE CLI11::CLI11 ${ARGN})
    target_compile_definitions(${name} PRIVATE MPISAMPLE_VERSION="${PROJECT_VERSION}")
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
    install(TARGETS ${name} RUNTIME DESTINATION bin)
endfunction()
