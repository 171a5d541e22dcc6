#pragma once

#include <cstdint>
#include <optional>

namespace mpisample::agent::mpi {

/// Which MPI function a symbol stands for, and in which language binding.
struct Spelling {
    std::uint16_t function;  ///< Its index in the table of functions.
    bool is_fortran;
};

/// Knows the names of C and of each Fortran binding, with and without the P of the profiling interface. Nothing for a
/// name that is not in functions.txt.
std::optional<Spelling> read_spelling(const char* symbol);

}  // namespace mpisample::agent::mpi
