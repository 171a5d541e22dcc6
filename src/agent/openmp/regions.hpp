#pragma once

// Keeps track of which thread is in which OpenMP region. channel/openmp.hpp says what for.

#include <array>
#include <cstdint>
#include <span>

#include "arch/openmp_stubs.hpp"
#include "channel/openmp.hpp"

namespace mpisample::agent::openmp {

using channel::openmp::Region;
using channel::openmp::Ticket;

/// A call of the runtime that runs a region.
struct Fork {
    std::uint64_t function;
    std::array<std::uint64_t, 2 + arch::fewest_call_words> arguments;
};

/// Whether the calling thread can open one more region.
bool can_open_region();

/// Opens a region for the program's `function` and its `arguments`, writes its ticket to `ticket`, which `fork` hands
/// to the team, and makes that call. Gives its result.
std::uint64_t run_region(std::uint64_t function, std::span<const std::uint64_t> arguments, const Fork& fork,
                         Ticket& ticket);

/// On each thread of the team, before it runs the region's function.
const Region& join_region(Ticket ticket);

/// By the calling thread, ever.
std::uint64_t regions_opened();

/// Null until the first region.
channel::openmp::Teams* teams_of_process();

}  // namespace mpisample::agent::openmp
