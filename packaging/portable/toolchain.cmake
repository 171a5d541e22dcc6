# Builds for glibc 2.17, with nothing but what the script `dependencies` has left in the folder MPISAMPLE_PORTABLE.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES MPISAMPLE_PORTABLE)
cmake_path(GET MPISAMPLE_PORTABLE FILENAME CMAKE_SYSTEM_PROCESSOR)
set(CMAKE_SYSTEM_NAME Linux)

set(portable_tool ${MPISAMPLE_PORTABLE}/toolchain/bin/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu)
set(CMAKE_C_COMPILER ${portable_tool}-gcc)
set(CMAKE_ASM_COMPILER ${portable_tool}-gcc)
set(CMAKE_CXX_COMPILER ${portable_tool}-g++)
foreach(language C CXX ASM)
    set(CMAKE_${language}_STANDARD_INCLUDE_DIRECTORIES ${MPISAMPLE_PORTABLE}/prefix/newer-headers)
endforeach()

set(CMAKE_PREFIX_PATH /)
set(CMAKE_FIND_ROOT_PATH ${MPISAMPLE_PORTABLE}/prefix)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
    set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_LIBDIR} ${MPISAMPLE_PORTABLE}/prefix/lib/pkgconfig)
unset(ENV{PKG_CONFIG_PATH})

# Only the commands have a C++ runtime. The agents must fail to link if they should need one.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,--build-id -static-libstdc++ -static-libgcc")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "-Wl,--build-id")
# Zydis names Zycore without a path.
string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT " -L${MPISAMPLE_PORTABLE}/prefix/lib")
