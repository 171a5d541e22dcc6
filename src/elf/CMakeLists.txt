find_package(ZLIB REQUIRED)
mpisample_room(elf mpisample_base mpisample_unwind ZLIB::ZLIB)
