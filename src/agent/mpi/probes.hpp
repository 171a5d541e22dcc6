#pragma once

// Finds out which of MPI's functions a collective call has run, however brief it was.
//
// A function that calls another leaves a return address on the stack, and that stays there after both have returned.
// So a probe wipes the return addresses into MPI from the stack below the call, lets the call run, and then collects
// those that it finds there. Their names tell the algorithm. This needs no symbol.
//
// A function that does all its work by a tail call leaves nothing. A few of Open MPI's algorithms do, so those are
// redirected, only to note that they were entered.

#include <bit>

#include "agent/loader/redirections.hpp"
#include "agent/mpi/call.hpp"
#include "agent/mpi/sites.hpp"

namespace mpisample::agent_mpi {

/// For each library that is loaded. Some hold collective algorithms.
void note_collectives_library(const agent::LoadedLibrary& library);

void watch_tail_calling_algorithms(const agent::LoadedLibrary& library, agent::Redirector& redirector);

shared::Probe* add_probe(std::uint64_t choice, std::uint32_t& bucket);

/// Counts a call, and gives where its probe belongs, or null if it gets none. `arguments` is a hash of those by which
/// MPI chooses. A library may change its mind once a communicator has been used for a while, so calls number 1, 2, 4, 8
/// and so on are probed, and each probe replaces the one before.
inline shared::Probe* probe_for(const shared::Site& site, std::uint64_t arguments) {
    shared::MpiCounts& counts = Sites().counts();
    const std::uint64_t choice = (arguments + reinterpret_cast<std::uintptr_t>(&site) * 0x10001) * 0x9e3779b97f4a7c15;
    std::uint32_t& bucket = counts.probe_buckets[(choice >> 40) % std::size(counts.probe_buckets)];
    std::uint32_t index = bucket;
    while (index != 0 && counts.probes[index].choice != choice) index = counts.probes[index].next_in_bucket;
    shared::Probe* const probe = index != 0 ? &counts.probes[index] : add_probe(choice, bucket);
    return probe != nullptr && std::has_single_bit(++probe->calls) ? probe : nullptr;
}

/// Gives what to call in place of `usual`. That is `usual` itself if there is no room for a probe.
Invoker probing_invoker(Invoker usual);

/// Files the probe that the thread has just taken under the size that its call turned out to have.
void keep_probe(const shared::SizeCounts& size, shared::Probe& probe);

}  // namespace mpisample::agent_mpi
