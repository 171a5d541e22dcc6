#pragma once

#include <map>
#include <vector>

#include "format/standstills.hpp"
#include "record/agent_channel.hpp"
#include "record/calls/thread_collector.hpp"

namespace mpisample::tracer {

/// Writes where a thread stands once it has ended no turn for half a second, and that it has moved on.
class StandstillWatch {
public:
    StandstillWatch(const record::AgentChannel& channel, record::SampleLog& log, std::uint64_t ticks_per_second)
        : channel_(channel), log_(log), ticks_per_second_(ticks_per_second) {}

    /// At each flush.
    void look(ThreadCollector& thread, std::uint64_t now_ticks);

    /// For a thread that is gone, or whose recording ends. One that has not finalized is written however briefly it
    /// has stood.
    void look_last(ThreadCollector& thread, std::uint64_t now_ticks);

private:
    format::Standstill read(ThreadCollector& thread, std::uint64_t now_ticks) const;
    void write(format::Standstill still, const shared::Standing& standing, bool is_last);
    bool add_counts(format::Standstill& still);

    const record::AgentChannel& channel_;
    record::SampleLog& log_;
    std::uint64_t ticks_per_second_;
    base::Mapping counters_;
    std::vector<std::pair<format::mpi::CounterKey, std::uint64_t>> written_counts_;  ///< By entry.
    std::map<format::ThreadId, format::Standstill> written_;                         ///< Without their lists.

    /// A job of long steps stands still in each, so the items of its records are rationed.
    double allowance_ = 1 << 16;
    std::uint64_t allowance_ticks_ = 0;
};

}  // namespace mpisample::tracer
