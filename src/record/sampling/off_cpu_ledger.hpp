#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "record/sampling/spans.hpp"

namespace mpisample::record {

/// The time between two readings of a thread's clocks in which it did not run.
struct Gap {
    Span span;
    Place before;                         ///< Where the thread was last seen.
    bool began_asleep = false;            ///< It was seen asleep there.
    std::optional<Place> asleep_at_end;   ///< Its stack is empty if it could not be read.
    std::optional<std::uint64_t> sleeps;  ///< How many began in it, where that is known.
};

/// Divides a thread's time off the CPU into sleep and waiting for a CPU, each at the time when it passed.
/// A sleep has the stack at which it was seen. Sleeps too brief to be seen each are sampled by the looks.
class OffCpuLedger {
public:
    /// `waiting_ns` is the scheduler's total so far.
    OffCpuLedger(SpanWriter& out, std::int64_t waiting_ns) : out_(out), waiting_ns_(waiting_ns) {}

    /// In order of time.
    void add_gap(const Gap& gap) {
        gaps_.push_back(gap);
        if (gap.sleeps) counted_gaps_ = gaps_.size();
    }

    /// This many sleeps began in the gaps that were added since the last call.
    void share_out_sleeps(std::uint64_t sleeps);

    /// After a look, which stands for `look_ns`. `waiting_ns` is the scheduler's total, if the look has read it.
    void settle(std::optional<std::int64_t> waiting_ns, std::int64_t look_ns);

    void close();

    /// In all settled gaps.
    std::int64_t slept_ns() const { return slept_ns_; }

private:
    /// What a look at a sleep stands for, less the length of that sleep.
    struct Credit {
        Place place;
        std::int64_t left_ns = 0;
    };

    static Credit credit_of(const Place& seen, std::int64_t look_ns);
    void account_sleep(const Gap& gap, const Span& sleep, std::int64_t look_ns);
    void write_seen(const Span& sleep, const Place& place);
    void spend_credit();
    void give_up_naps(std::int64_t ended_before_ns);

    SpanWriter& out_;
    std::vector<Gap> gaps_;
    std::size_t counted_gaps_ = 0;
    std::int64_t waiting_ns_;
    std::int64_t unplaced_waiting_ns_ = 0;
    std::int64_t slept_ns_ = 0;
    std::deque<Span> naps_;  ///< They wait for a look.
    Credit credit_;
};

}  // namespace mpisample::record
