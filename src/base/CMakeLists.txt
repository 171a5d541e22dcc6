mpisample_folder(base
    LIBRARIES fmt::fmt
    SOURCES
        error.cpp file.cpp rank_list.cpp secrets.cpp spellings.cpp text.cpp)
