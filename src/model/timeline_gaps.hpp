#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/profile.hpp"

namespace mpisample::model {

/// Only for files of format version 1. These record the time that a thread was preempted as one large sample (the
/// *lump*) at the moment when it was noticed, where it overlaps the samples before it. This class moves that time to
/// where it was really spent: the gaps between the thread's earlier samples.
class TimelineGaps {
public:
    /// With a period of 0, for events other than time, nothing moves.
    explicit TimelineGaps(std::int64_t period_ns) : period_ns_(period_ns) {}

    /// For each sample that stays where it is, in order.
    void cover(const TimedCount& sample) {
        if (covered_ns_ && periods_in({*covered_ns_, sample.begin_ns}) > 0) {
            if (gaps_.size() == 2 * kept_gaps) gaps_.erase(gaps_.begin(), gaps_.begin() + kept_gaps);
            gaps_.push_back({*covered_ns_, sample.begin_ns});
        }
        covered_ns_ = std::max(covered_ns_.value_or(sample.end_ns), sample.end_ns);
    }

    /// Moves as many whole periods as fit from the start of the lump into the latest gap, and gives them as a sample.
    std::optional<TimedCount> take_piece(TimedCount& lump) {
        if (lump.weight == 0 || gaps_.empty() || gaps_.back().end_ns < lump.begin_ns - reach_ns) return std::nullopt;
        Gap& gap = gaps_.back();
        const std::int64_t periods = std::min(periods_in(gap), (lump.end_ns - lump.begin_ns) / period_ns_);
        if (periods == 0) return std::nullopt;
        TimedCount piece = lump;
        piece.weight = static_cast<std::uint64_t>(periods);
        piece.end_ns = gap.end_ns;
        piece.begin_ns = gap.end_ns -= periods * period_ns_;
        lump.weight -= piece.weight;
        lump.begin_ns += periods * period_ns_;
        if (periods_in(gap) <= 0) gaps_.pop_back();
        return piece;
    }

private:
    struct Gap {
        std::int64_t begin_ns, end_ns;
    };

    static constexpr std::size_t kept_gaps = 128;
    static constexpr std::int64_t reach_ns = 250'000'000;  ///< The recorder looks at a thread at least this often.

    /// Samples jitter, so three quarters of a period count as one.
    std::int64_t periods_in(Gap gap) const {
        const std::int64_t length = gap.end_ns - gap.begin_ns + period_ns_ / 4;
        return length < period_ns_ || period_ns_ == 0 ? 0 : length / period_ns_;
    }

    std::int64_t period_ns_;
    std::optional<std::int64_t> covered_ns_;
    std::vector<Gap> gaps_;
};

}  // namespace mpisample::model
