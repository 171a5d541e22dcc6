find_package(ZLIB REQUIRED) # For CRC-32. libelf depends on it too.
mpisample_room(format mpisample_base PkgConfig::zstd ZLIB::ZLIB)
