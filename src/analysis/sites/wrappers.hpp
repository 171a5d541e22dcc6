#pragma once

// Chooses which of a call's callers is its site, which is where a user would look.
//
// Many programs make all their calls of an MPI function in one wrapper. So the site moves up from a function that makes
// this call in only one place, to the first callers that differ. It moves on in the same way while those are such
// functions too, and are called by several others.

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

/// Takes all ways by which one MPI function was called, and gives for each which of its places is the site.
std::vector<std::size_t> choose_sites(std::span<const CallingPlaces> ways);

}  // namespace mpisample::analysis
