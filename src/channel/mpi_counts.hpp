#pragma once

// A thread's exact counts of its MPI calls, which the agent writes and the wrapper reads. The tables refer to each
// other by index, and index 0 means "none".

#include <cstdint>

#include "base/stack.hpp"
#include "channel/watched.hpp"
#include "format/mpi_counts.hpp"

namespace mpisample::channel::shared {

template <typename Field>
struct WatchedTallies {
    void add(Field field, std::uint64_t amount) { values[static_cast<std::size_t>(field)].add(amount); }

    Watched<std::uint64_t> values[static_cast<std::size_t>(Field::count)];
};

/// A call site: an MPI function under one chain of callers. See agent/mpi/sites.hpp.
struct Site {
    static constexpr std::uint32_t most_callers = 6;

    std::uint64_t function;
    std::uintptr_t return_address;
    std::uintptr_t sp;  ///< The direct caller's stack pointer, or 0 if no further callers are recorded.
    std::uint32_t next_in_bucket;
    std::uint32_t node;  ///< The site's node in the call tree, to which its timeline entries refer.
    std::uint32_t last_size;
    std::uint32_t caller_count;

    // For the callers beyond the direct one: the offset from `sp` at which each return address lies, and its value.
    std::uint32_t slots[most_callers - 1];
    std::uintptr_t return_addresses[most_callers - 1];

    std::uint32_t first_size;
    base::PackedFrame callers[most_callers];  ///< Innermost first.
};

struct SizeCounts {
    std::uint32_t site, size_class;
    std::uint32_t next_of_site;
    WatchedTallies<format::CallField> tallies;
};

/// Which of MPI's internal functions a collective ran through, from which its algorithm is told (see
/// agent/mpi/probes.hpp). There is one Probe for each site and each set of the arguments by which MPI chooses an
/// algorithm. It holds the code locations that the latest probed call passed.
struct Probe {
    static constexpr std::uint32_t most_places = 24;

    std::uint64_t choice;  ///< A hash of the site and of those arguments.
    std::uint64_t calls;
    std::uint32_t next_in_bucket;

    Watched<std::uint32_t> version;  ///< A sequence lock: odd while the members below are being changed.
    std::uint32_t size;
    std::uint32_t place_count;
    base::PackedFrame places[most_places];  ///< Outermost first.
};

struct PeerCounts {
    format::PeerRange range;
    std::uint32_t next_in_bucket;
    WatchedTallies<format::PeerField> tallies;

    // Messages that the duty cycle left out of the timeline, and whose number the timeline has not been given yet. The
    // peers that have some to report form a linked list.
    std::uint32_t next_to_report;
    bool is_to_report;
    std::uint32_t last_send_site;
    std::uint64_t skipped_sends, skipped_receives;
};

struct MpiCounts {
    static constexpr std::uint32_t most_sites = 1U << 13, most_sizes = 1U << 14, most_probes = 1U << 12;
    static constexpr std::uint32_t most_single_peers = 512, most_peers = most_single_peers + 4096;

    Watched<std::uint32_t> last_site, last_size, last_probe, last_peer;
    Watched<std::uint64_t> uncounted;

    std::uint32_t first_to_report;
    std::uint64_t skipped_posts, skipped_cancels;

    WatchedTallies<format::MessageField> sent_sizes[format::size_classes];
    std::uint32_t site_buckets[1U << 11], peer_buckets[1U << 10], probe_buckets[1U << 10];
    Site sites[most_sites];
    SizeCounts sizes[most_sizes];
    PeerCounts peers[most_peers];
    Probe probes[most_probes];
};

}  // namespace mpisample::channel::shared
