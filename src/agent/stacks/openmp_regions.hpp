#pragma once

// Tracks which thread is in which OpenMP region, so that stacks can be joined as channel/openmp.hpp describes.

#include <array>
#include <cstdint>
#include <span>

#include "arch/openmp_stubs.hpp"
#include "channel/openmp.hpp"

namespace mpisample::agent::openmp {

using channel::openmp::Region;
using channel::openmp::Ticket;

/// A call into the OpenMP runtime that runs a parallel region: the runtime's function and its arguments.
struct Fork {
    std::uint64_t function;
    std::array<std::uint64_t, 2 + arch::fewest_call_words> arguments;
};

/// Whether the calling thread can open one more region.
bool can_open_region();

/// Opens a region for the program's `function` and `arguments`, makes the call `fork`, and returns its result. Before
/// the call, the region's ticket is stored in `ticket`, which must be the word that `fork` passes to the team.
std::uint64_t run_region(std::uint64_t function, std::span<const std::uint64_t> arguments, const Fork& fork,
                         Ticket& ticket);

/// Each thread of the team calls this before it runs the region's function.
const Region& join_region(Ticket ticket);

/// How many regions the calling thread has opened so far.
std::uint64_t regions_opened();

/// Null until the first region.
channel::openmp::Teams* teams_of_process();

}  // namespace mpisample::agent::openmp
