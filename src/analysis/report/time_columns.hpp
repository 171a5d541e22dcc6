#pragma once

// Divides a run into columns of equal duration, for charts. A column holds exactly what --from and --to would choose if
// they were set to its edges.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"

namespace mpisample::analysis {

/// A value for each column. Empty where the rank's file lacks the metric.
struct MetricColumns {
    std::vector<std::uint64_t> resident;       ///< The most bytes that were seen.
    std::vector<std::uint64_t> read, written;  ///< The increase between two readings is spread evenly over that time.
};

struct TimeColumns {
    /// The edges are round numbers, so the last lies a little beyond the run.
    TimeColumns(const Profile& profile, std::size_t columns);

    std::int64_t edge(std::size_t column) const { return from_ns + width_ns * static_cast<std::int64_t>(column); }
    std::size_t at(std::int64_t time_ns) const {
        return (std::clamp(time_ns, from_ns, edge(count) - 1) - from_ns) / width_ns;
    }

    /// Fewer and wider columns with the same ends. `columns` divides `count`.
    TimeColumns joined(std::size_t columns) const;

    /// Calls `visit` with each column that the sample touches, and its part there: the periods that end in it.
    template <typename Visit>
    void split(const TimedCount& sample, Visit visit) const {
        const std::size_t last = at(sample.end_ns);
        std::size_t column = at(sample.begin_ns);
        if (column >= last) return visit(last, sample);
        TimedCount part = sample;
        for (std::uint64_t left = sample.weight; column <= last; ++column) {
            part.end_ns = column == last ? sample.end_ns : edge(column + 1);
            const std::uint64_t later = column == last ? 0 : (sample.end_ns - part.end_ns) / period_ns + 1;
            part.weight = left - std::min(left, later);
            visit(column, part);
            left -= part.weight;
            part.begin_ns = part.end_ns;
        }
    }

    MetricColumns metrics(const model::Rank& rank, model::RankReader& reader) const;

    std::size_t count;
    std::int64_t from_ns = 0, width_ns = 1, period_ns = 1;
    std::int64_t end_ns = 0;  ///< Of the run, or of the window.
};

}  // namespace mpisample::analysis
