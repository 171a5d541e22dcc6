#pragma once

// What is known about libraries by their file names, without the folder.

#include <string_view>

namespace mpisample::runtimes {

/// An MPI library, one of its support libraries, or a plug-in of either.
bool is_part_of_mpi(std::string_view file_name);

bool is_loader(std::string_view file_name);
bool is_c_library(std::string_view file_name);

}  // namespace mpisample::runtimes
