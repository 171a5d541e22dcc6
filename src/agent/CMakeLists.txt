# The agent runs inside other people's programs. It links only libc, since they bring their own C++ runtime, and it
# binds at load time, since the dynamic linker must not run in a signal handler. It keeps off the vector registers,
# which the hooks of traced functions do not save.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.S)
add_library(mpisample_agent_objects OBJECT ${sources})
target_include_directories(mpisample_agent_objects PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(mpisample_agent_objects PUBLIC mpisample_channel mpisample_unwind)
target_compile_options(mpisample_agent_objects PUBLIC
    "$<$<COMPILE_LANGUAGE:CXX>:-O2;-fno-exceptions;-fno-rtti;-fno-threadsafe-statics;-fvisibility-inlines-hidden>"
    -fasynchronous-unwind-tables -ftls-model=initial-exec -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
target_compile_options(mpisample_agent_objects PRIVATE
    -mno-sse -mno-mmx -fomit-frame-pointer $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-tree-loop-distribute-patterns>)

# mpisample_agent_library(NAME SOURCE...): the preloadable libNAME.so, from the agent and these further sources.
function(mpisample_agent_library name)
    add_library(${name} SHARED ${ARGN})
    target_link_libraries(${name} PRIVATE mpisample_agent_objects Threads::Threads ${CMAKE_DL_LIBS} rt)
    target_link_options(${name} PRIVATE -Wl,-z,now -Wl,-z,defs -Wl,-z,nodelete -Wl,--exclude-libs,ALL
                        -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/agent/x86_64.map)
    set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${MPISAMPLE_PRIVATE_LIBDIR})
    install(TARGETS ${name} LIBRARY DESTINATION ${MPISAMPLE_PRIVATE_LIBDIR})
endfunction()

mpisample_agent_library(mpisample-agent)
