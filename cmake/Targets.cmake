# The build tree has the layout of an installation, so the commands find their libraries the same way in both.
set(MPISAMPLE_PRIVATE_LIBDIR lib/mpisample)

add_compile_options(-Wall -Wextra $<$<BOOL:${MPISAMPLE_WERROR}>:-Werror> -ffunction-sections -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    add_compile_options(-Wno-restrict) # It mistakes assigning a literal to a std::string for an overlap: GCC bug 105329.
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    add_compile_options(-Wno-deprecated-declarations) # libstdc++ 12's stable_sort uses what it has deprecated.
    add_compile_options(-Wno-pass-failed) # A loop that it will not unroll is only slower.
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

# mpisample_headers(NAME): the target mpisample_NAME_headers, by which "NAME/file.hpp" is found in this folder. There is
# no path that leads to all folders, so a source can include only what its target uses.
function(mpisample_headers name)
    set(root ${PROJECT_BINARY_DIR}/headers/${name})
    file(MAKE_DIRECTORY ${root})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${name} SYMBOLIC)
    add_library(mpisample_${name}_headers INTERFACE)
    target_include_directories(mpisample_${name}_headers INTERFACE ${root})
endfunction()

# mpisample_folder(NAME [USES FOLDER...] [HEADERS_OF FOLDER...] [LIBRARIES LIBRARY...] SOURCES FILE...): the static
# library mpisample_NAME. A folder can use only those that come before it in the top CMakeLists.txt.
function(mpisample_folder name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;HEADERS_OF;LIBRARIES;SOURCES")
    list(TRANSFORM arg_HEADERS_OF APPEND _headers)
    add_library(mpisample_${name} STATIC)
    foreach(used ${arg_USES} ${arg_HEADERS_OF})
        if(NOT TARGET mpisample_${used})
            message(FATAL_ERROR "src/${name} cannot use ${used}, which comes after it")
        endif()
        target_link_libraries(mpisample_${name} PUBLIC mpisample_${used})
    endforeach()
    mpisample_headers(${name})
    target_link_libraries(mpisample_${name} PUBLIC mpisample_${name}_headers ${arg_LIBRARIES})
    set_target_properties(mpisample_${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
    mpisample_sources(mpisample_${name} ${arg_SOURCES})
endfunction()

# mpisample_sources(TARGET FILE...): in a unity build, each subfolder is compiled as one file.
function(mpisample_sources target)
    target_sources(${target} PRIVATE ${ARGN})
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    foreach(source ${ARGN})
        cmake_path(GET source PARENT_PATH subfolder)
        string(MAKE_C_IDENTIFIER "in_${subfolder}" group)
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
endfunction()

# mpisample_command(NAME USES FOLDER... SOURCES FILE...): the installed program NAME.
function(mpisample_command name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;SOURCES")
    list(TRANSFORM arg_USES PREPEND mpisample_)
    add_executable(${name} ${arg_SOURCES})
    target_link_libraries(${name} PRIVATE CLI11::CLI11 ${arg_USES})
    target_compile_definitions(${name} PRIVATE MPISAMPLE_VERSION="${PROJECT_VERSION}")
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
    install(TARGETS ${name} RUNTIME DESTINATION bin)
endfunction()
