#pragma once

// Decides when a rank pushes its file to an NFS server.
//
// An NFS client keeps written data in its page cache until the file is closed or synced, or until the kernel's
// writeback runs after half a minute. No other host can read it before then. Local file systems have only one cache,
// and Lustre, GPFS and Ceph recall a writer's cache when someone reads, so only NFS needs a push.
//
// A push is one fdatasync, which a Linux client sends as a single stable WRITE. The ranks cannot communicate, so each
// works out its own schedule from its rank and the job's size:
//
//   interval = ranks / most_pushes_per_second
//   phase    = interval * frac(rank * golden ratio)
//
// Holding the data back in the wrapper until its push was rejected, because a SIGKILL would lose it there. From the
// page cache it reaches the server even then.

#include <cstdint>

#include "base/clock.hpp"

namespace mpisample::record {

/// Whether other hosts see what is written to this file only once it has been pushed. It may ask the server.
bool needs_pushing(int file);

/// Times are those of CLOCK_MONOTONIC.
class PushSchedule {
public:
    /// Of all ranks together.
    static constexpr std::int64_t most_pushes_per_second = 500;

    /// `ranks` is 0 where the launcher does not give the job's size.
    PushSchedule(std::uint32_t rank, std::uint32_t ranks, std::int64_t start_ns);

    /// Whether to push after a write of this size.
    bool is_due(std::int64_t now_ns, std::uint64_t bytes) const;

    void note_push(std::int64_t begin_ns, std::int64_t end_ns);

    /// How long data may take to reach a healthy server. It is stored in the file, for readers of a running job.
    std::int64_t longest_delay_ns() const;

private:
    std::int64_t interval_ns_;
    std::int64_t next_turn_ns_;
};

}  // namespace mpisample::record
