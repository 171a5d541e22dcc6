#pragma once

// A *charge* is time that an analysis attributes to code: blame, or time on the critical path. It is computed for each
// rank and place (see code_paths.hpp). Flame graphs and timelines need whole stacks with times, so Charges spreads each
// place's charge over the rank's samples in that place.

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "analysis/openmp/team_blame.hpp"
#include "analysis/waiting/replayed_run.hpp"

namespace mpisample::analysis {

/// Divides a span of time into at most `most` bins of equal length.
struct TimeBins {
    TimeBins(model::TimeSpan span, std::int64_t most)
        : from_ns(span.from_ns),
          length_ns((span.to_ns - span.from_ns - 1) / most + 1),
          count(static_cast<std::size_t>((span.to_ns - span.from_ns - 1) / length_ns + 1)) {}

    std::size_t at(std::int64_t time_ns) const {
        return std::min(count - 1, static_cast<std::size_t>(std::max<std::int64_t>(0, time_ns - from_ns) / length_ns));
    }
    std::int64_t edge_ns(std::size_t bin) const { return from_ns + static_cast<std::int64_t>(bin) * length_ns; }

    /// Visits the bins that a time overlaps, each with its share of that time.
    template <typename Visit>
    void spread(model::TimeSpan time, Visit visit) const {
        const std::size_t first = at(time.from_ns), last = at(time.to_ns - 1);
        if (first >= last) return visit(first, 1.0);
        const auto all_ns =
            static_cast<double>(std::min(time.to_ns, edge_ns(last + 1)) - std::max(time.from_ns, from_ns));
        for (std::size_t bin = first; bin <= last; ++bin) {
            const std::int64_t inside = std::min(time.to_ns, edge_ns(bin + 1)) - std::max(time.from_ns, edge_ns(bin));
            visit(bin, static_cast<double>(inside) / all_ns);
        }
    }

    std::int64_t from_ns, length_ns;
    std::size_t count;
};

/// Rounds a rank's charges to whole periods. It carries each remainder to the next, so that many small charges are not
/// all rounded away. Tables and flame graphs agree because both round a rank's places with it, in the same order.
class WholePeriods {
public:
    std::uint64_t round(double periods) {
        owed_ += periods;
        const double whole = std::clamp(std::round(owed_), 0.0, 1e18);
        owed_ -= whole;
        return static_cast<std::uint64_t>(whole);
    }

private:
    double owed_ = 0;
};

/// Charges include off-CPU time, whatever --time says. This keeps no reference to the ReplayedRun.
class Charges {
public:
    /// The periods that one sample, or a part of one, is charged.
    using OfSample = TeamBlame::Charge;

    struct OfRank {
        OfSample charge;
        std::vector<Count> counts;  ///< The charges by stack, to use instead of RankReader::counts().
    };

    explicit Charges(const ReplayedRun& run);

    /// add() charges a place of a rank, and add_time() says when in the run that rank's charges arose. The rank's
    /// samples in the place share its charge, and those at such times get more.
    void add(std::size_t rank, Place place, double periods);
    void add_time(std::size_t rank, model::TimeSpan time, double periods);

    /// An alternative to add() and add_time(): `of_sample(rank, sample)` gives each sample's charge directly.
    void charge_samples(std::function<double(std::size_t, const TimedCount&)> of_sample) {
        of_sample_ = std::move(of_sample);
    }

    /// For Profile::ranks[index], whose timeline it reads if it is charged at all. Several threads may ask at once.
    OfRank of_rank(std::size_t index, model::RankReader& rank) const;

    /// What of_rank() adds up to in each place. It reads a rank only if it has to.
    std::vector<std::pair<Place, double>> places_of(const Profile& profile, std::size_t index) const;

    const CodePaths& paths() const { return *paths_; }

private:
    OfSample by_place(std::size_t index, model::RankReader& rank) const;

    std::shared_ptr<const TeamStacks> teams_;
    std::shared_ptr<const CodePaths> paths_;
    std::vector<std::optional<format::ThreadId>> mpi_threads_;
    TimeBins bins_;
    std::vector<std::map<Place, double>> places_;  ///< By rank.
    std::vector<std::vector<float>> over_time_;    ///< By rank and bin.
    std::function<double(std::size_t, const TimedCount&)> of_sample_;
};

/// Each place's time on the critical path. Throws base::Error for a run without calls.
Charges charge_critical_path(ReplayedRun& run);

}  // namespace mpisample::analysis
