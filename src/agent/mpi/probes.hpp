#pragma once

// Finds out which algorithm a collective has used, even if the call was too brief to be sampled. ("Probe" here has
// nothing to do with MPI_Probe.)
//
// A function that calls another leaves a return address on the stack, which stays in the dead part of the stack after
// both have returned. So a probe first wipes all return addresses into MPI from the stack below the call, then lets the
// call run, and then collects those that it finds there. The agent needs no symbols for this: the reports name the
// addresses later, and tell the algorithm from the names.
//
// A function that does all its work in a tail call leaves no return address. A few of Open MPI's algorithms are like
// that, so those are redirected, only to note that they were entered.

#include "agent/loader/redirections.hpp"
#include "agent/mpi/call.hpp"
#include "agent/mpi/sites.hpp"

namespace mpisample::agent::mpi {

/// Call it for each library that is loaded. It remembers those that may hold collective algorithms.
void note_collectives_library(const agent::LoadedLibrary& library);

void watch_tail_calling_algorithms(const agent::LoadedLibrary& library, agent::Redirector& redirector);

shared::Probe* add_probe(std::uint64_t choice, std::uint32_t& bucket);

/// Counts a call. Returns the entry for its result if this call is to be probed, and otherwise null. `arguments` is a
/// hash of the arguments by which MPI chooses an algorithm. A library may switch algorithms once a communicator has
/// been in use for a while, so calls 1, 2, 4, 8 and so on are probed, and each result replaces the one before.
inline shared::Probe* probe_for(const shared::Site& site, std::uint64_t arguments) {
    shared::MpiCounts& counts = Sites().counts();
    const std::uint64_t choice = (arguments + reinterpret_cast<std::uintptr_t>(&site) * 0x10001) * 0x9e3779b97f4a7c15;
    std::uint32_t& bucket = counts.probe_buckets[(choice >> 40) % std::size(counts.probe_buckets)];
    std::uint32_t index = bucket;
    while (index != 0 && counts.probes[index].choice != choice) index = counts.probes[index].next_in_bucket;
    shared::Probe* const probe = index != 0 ? &counts.probes[index] : add_probe(choice, bucket);
    if (probe == nullptr) return nullptr;
    const std::uint64_t earlier = probe->calls++;
    // std::has_single_bit would be a call into libgcc.
    return (earlier & (earlier + 1)) == 0 ? probe : nullptr;
}

/// Returns an invoker that probes around `usual`, or `usual` itself if the stack has too little room for a probe.
Invoker probing_invoker(Invoker usual);

/// Stores the thread's latest result in `probe`, together with the size class that its call turned out to have.
void keep_probe(const shared::SizeCounts& size, shared::Probe& probe);

}  // namespace mpisample::agent::mpi
