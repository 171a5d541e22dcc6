mpisample_folder(base
    LIBRARIES fmt::fmt utf8proc::utf8proc
    SOURCES
        display_name.cpp error.cpp file.cpp rank_list.cpp secrets.cpp spellings.cpp text.cpp unicode.cpp)
