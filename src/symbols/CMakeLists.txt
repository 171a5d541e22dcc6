find_package(LibLZMA REQUIRED)
find_package(ZLIB REQUIRED)
mpisample_room(symbols mpisample_elf PkgConfig::libdw PkgConfig::libelf PkgConfig::zstd LibLZMA::LibLZMA ZLIB::ZLIB
               Threads::Threads ${CMAKE_DL_LIBS})
