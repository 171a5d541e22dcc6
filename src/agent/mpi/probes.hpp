#pragma once

// Finds out which of MPI's functions a collective call has run, however brief it was.
//
// A function that calls another leaves a return address on the stack, and that stays there after both have returned.
// So a probe clears the stack below the call, lets the call run, and then collects the return addresses into MPI that
// it finds there. Their names tell the algorithm. This needs no symbol.
//
// A function that does all its work by a tail call leaves nothing. A few of Open MPI's algorithms do, so those are
// redirected, only to note that they were entered.

#include "agent/loader/redirections.hpp"
#include "agent/mpi/call.hpp"
#include "agent/mpi/sites.hpp"

namespace mpisample::agent_mpi {

/// For each library that is loaded. Some hold collective algorithms.
void note_collectives_library(const agent::LoadedLibrary& library);

void watch_tail_calling_algorithms(const agent::LoadedLibrary& library, agent::Redirector& redirector);

/// MPI chooses by these arguments. So a call is probed if they are new to its site, or if the size that the site had
/// last is still rare. `arguments` is their hash.
inline bool is_worth_a_probe(shared::Site& site, std::uint64_t arguments) {
    constexpr std::uint64_t rare_calls = 3;
    const std::uint64_t bit = std::uint64_t{1} << (arguments * 0x9e3779b97f4a7c15 >> 58);
    const auto& last = Sites().counts().sizes[site.last_size].tallies;
    return (std::exchange(site.probed_arguments, site.probed_arguments | bit) & bit) == 0 ||
           last.values[static_cast<std::size_t>(format::CallField::calls)].get() < rare_calls;
}

/// Gives what to call in place of `usual`. That is `usual` itself if there is no room for a probe.
Invoker probing_invoker(Invoker usual);

/// Files the probe that the thread has just taken under the size that its call turned out to have.
void keep_probe(const shared::SizeCounts& size);

}  // namespace mpisample::agent_mpi
