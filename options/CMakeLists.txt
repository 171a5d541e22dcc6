mpisample_folder(options USES analysis LIBRARIES CLI11::CLI11 SOURCES choices.cpp)
