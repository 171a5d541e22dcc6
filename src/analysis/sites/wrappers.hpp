#pragma once

// Chooses which of an MPI call's callers to report as its site: the one where a user would look.
//
// Many programs make all calls of an MPI function through one wrapper, whose line says nothing. So if a function makes
// the call in only one place, the site moves up to the first level at which the chains of callers differ. It keeps
// moving up while the function there also has only one such place, and is called by several other functions.

#include <span>
#include <vector>

#include "model/calls/counted_calls.hpp"

namespace mpisample::analysis {

/// A line in a function, or without lines an address.
struct CallingPlace {
    const symbols::Frame* frame = nullptr;

    bool is_in_function_of(const CallingPlace& other) const;
    bool operator==(const CallingPlace& other) const;
};

/// Innermost first, with inlined functions and without runtimes. It is empty only if `callers` is.
using CallingPlaces = std::vector<CallingPlace>;
CallingPlaces calling_places(const model::CodePlaces& callers);

/// `ways` are all chains of callers through which one MPI function was called. Gives for each the index of its site.
std::vector<std::size_t> choose_sites(std::span<const CallingPlaces> ways);

}  // namespace mpisample::analysis
