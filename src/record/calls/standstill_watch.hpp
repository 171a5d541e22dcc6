#pragma once

#include <map>
#include <vector>

#include "format/standstills.hpp"
#include "record/agent_channel.hpp"
#include "record/calls/thread_collector.hpp"

namespace mpisample::record::calls {

/// Records the evidence for `mpisample-report hang`. A "standstill" is a thread that has completed no communication
/// call for half a second. This writes what the thread is waiting for and the rank's operation counts, and later that
/// it has moved on. The wrapper does this, since a hung thread can write nothing itself.
class StandstillWatch {
public:
    StandstillWatch(const record::AgentChannel& channel, record::SampleLog& log, std::uint64_t ticks_per_second)
        : channel_(channel), log_(log), ticks_per_second_(ticks_per_second) {}

    /// Call it at each flush.
    void poll(ThreadCollector& thread, std::uint64_t now_ticks);

    /// For a thread that is gone, or whose recording ends. Unless it has called MPI_Finalize, its state is written even
    /// if it has stood still for less than half a second.
    void poll_last(ThreadCollector& thread, std::uint64_t now_ticks);

private:
    format::Standstill read(ThreadCollector& thread, std::uint64_t now_ticks) const;
    void write(format::Standstill still, const channel::shared::CallStatus& call_status, bool is_last);
    bool add_counts(format::Standstill& still);

    const record::AgentChannel& channel_;
    record::SampleLog& log_;
    std::uint64_t ticks_per_second_;
    base::Mapping counters_;
    /// Indexed like Counters::entries.
    std::vector<std::pair<format::mpi::CounterKey, std::uint64_t>> written_counts_;
    std::map<format::ThreadId, format::Standstill> written_;  ///< Each thread's last record, without its lists.

    /// A token bucket for the list items (pending operations and counts) that may be written. A job with long steps
    /// stands still in every one of them, and would otherwise fill its file.
    double allowance_ = 1 << 16;
    std::uint64_t allowance_ticks_ = 0;
};

}  // namespace mpisample::record::calls
