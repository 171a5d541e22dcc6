find_package(LibLZMA REQUIRED)
find_package(ZLIB REQUIRED)
mpisample_room(symbols mpisample_elf PkgConfig::libdw PkgConfig::libelf PkgConfig::zstd LibLZMA::LibLZMA ZLIB::ZLIB
               Threads::Threads ${CMAKE_DL_LIBS})

pkg_check_modules(libdeflate IMPORTED_TARGET libdeflate)
if(libdeflate_FOUND)
    target_compile_definitions(mpisample_symbols PRIVATE MPISAMPLE_HAS_LIBDEFLATE)
    target_link_libraries(mpisample_symbols PRIVATE PkgConfig::libdeflate)
endif()
