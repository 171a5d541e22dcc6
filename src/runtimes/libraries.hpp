#pragma once

// What is known about libraries by their file names, without the folder.

#include <cstdint>
#include <string_view>

namespace mpisample::runtimes {

/// What a library's frames mean in a stack.
enum class LibraryKind : std::uint8_t {
    own,
    mpi,      ///< A stack enters MPI here.
    support,  ///< MPI builds on it. It counts as MPI only where the program did not call it itself.
    system,
    language,

    /// An OpenMP runtime. It is normally recognised by its exports, and by name only if its file is missing.
    openmp,

    gpu,  ///< A driver, a runtime, or a vendor's library on top of those.
};

LibraryKind library_kind(std::string_view file_name);

/// An MPI library, one of its support libraries, or a plug-in of either: what --trace-mpi-internals patches.
bool is_part_of_mpi(std::string_view file_name);

/// A library whose functions a program calls, as against the layers below it, which MPI's daemons use too.
bool is_mpi_interface(std::string_view file_name);

/// By its whole path: it lies where the packages of a Linux distribution do.
bool is_of_distribution(std::string_view path);

bool is_loader(std::string_view file_name);
bool is_c_library(std::string_view file_name);

}  // namespace mpisample::runtimes
