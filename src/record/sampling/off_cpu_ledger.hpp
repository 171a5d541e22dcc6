#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "record/sampling/spans.hpp"

namespace mpisample::record {

/// The off-CPU time between two readings of a thread's clocks.
struct Gap {
    Span span;
    Place before;                         ///< Where the thread was last seen.
    bool began_asleep = false;            ///< It was seen asleep there.
    std::optional<Place> asleep_at_end;   ///< Set if it was seen asleep. The stack is empty if it was unreadable.
    std::optional<std::uint64_t> sleeps;  ///< How many sleeps began in the gap, if that is known.
};

/// Divides a thread's off-CPU time into sleep and waiting for a CPU, and finds stacks for the sleeps.
/// off_cpu_ledger.cpp describes the method.
class OffCpuLedger {
public:
    /// `waiting_ns` is the thread's run-queue wait so far, from /proc/PID/schedstat.
    OffCpuLedger(SpanWriter& out, std::int64_t waiting_ns) : out_(out), waiting_ns_(waiting_ns) {}

    /// Call it in order of time.
    void add_gap(const Gap& gap) {
        gaps_.push_back(gap);
        if (gap.sleeps) counted_gaps_ = gaps_.size();
    }

    /// Distributes this many sleeps over the gaps that were added since the last call.
    void share_out_sleeps(std::uint64_t sleeps);

    /// Writes out the gaps so far. Call it after each poll of the thread. `poll_interval_ns` is the interval between
    /// polls, and `waiting_ns` the thread's total run-queue wait, if the poll has read it.
    void settle(std::optional<std::int64_t> waiting_ns, std::int64_t poll_interval_ns);

    void close();

    /// The total of sleep in the gaps that settle() has handled.
    std::int64_t slept_ns() const { return slept_ns_; }

private:
    /// A stack that a poll has seen asleep, and how much more sleep it may be charged with.
    struct SleepBudget {
        Place place;
        std::int64_t left_ns = 0;
    };

    static SleepBudget sleep_budget_of(const Place& seen, std::int64_t poll_interval_ns);
    void account_sleep(const Gap& gap, const Span& sleep, std::int64_t poll_interval_ns);
    void write_seen(const Span& sleep, const Place& place);
    void spend_sleep_budget();
    void give_up_short_sleeps(std::int64_t ended_before_ns);

    SpanWriter& out_;
    std::vector<Gap> gaps_;
    std::size_t counted_gaps_ = 0;
    std::int64_t waiting_ns_;
    std::int64_t unplaced_waiting_ns_ = 0;
    std::int64_t slept_ns_ = 0;
    std::deque<Span> short_sleeps_;  ///< Short sleeps without a stack, for a later poll to claim.
    SleepBudget sleep_budget_;
};

}  // namespace mpisample::record
