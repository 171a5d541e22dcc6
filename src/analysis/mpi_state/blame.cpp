#include "analysis/mpi_state/blame.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "base/error.hpp"

namespace mpisample::analysis {
namespace {

/// Bounds the memory: a longer run is looked at less often than it was sampled.
constexpr std::int64_t most_instants = 1 << 22;

struct RanksAtInstant {
    std::atomic<std::uint32_t> waiting{0}, finalizing{0}, working{0};
};

struct ChargedStack {
    Count count;
    double periods = 0;
};

/// Carries each remainder to the next stack, so that many small charges are not all rounded away.
std::vector<Count> whole_periods(const std::vector<ChargedStack>& charges) {
    std::vector<Count> counts;
    double owed = 0;
    for (auto [count, periods] : charges) {
        owed += periods;
        count.weight = static_cast<std::uint64_t>(std::max(0.0, std::round(owed)));
        owed -= static_cast<double>(count.weight);
        if (count.weight != 0) counts.push_back(count);
    }
    return counts;
}

}  // namespace

TimeSpan time_span(const Profile& profile) {
    if (profile.ranks.empty()) return {};
    const auto first = std::ranges::min_element(profile.ranks, {}, &model::Rank::start_ns)->start_ns;
    const auto last = std::ranges::max_element(profile.ranks, {}, &model::Rank::end_ns)->end_ns;
    const auto from = std::min(std::max(first, profile.selection.from_ns), last);
    return {from, std::max(from + 1, std::min(last, profile.selection.to_ns))};
}

Blame::Blame(const Profile& profile, const MpiStacks& mpi, const MeasureRank& measure)
    : parts_(mpi.size()),
      times_(profile.ranks.size()),
      finalize_ns_(times_.size(), std::numeric_limits<std::int64_t>::max()),
      span_(time_span(profile)) {
    const format::Header& header = profile.run.header;
    if (!header.event_is_time) {
        throw base::Error(fmt::format("blame needs samples of time, and this run counted {}; record it without --event",
                                      header.event));
    }
    const auto period_ns = std::max<std::int64_t>(1, static_cast<std::int64_t>(header.period));
    step_ns_ = std::max(period_ns, (span_.to_ns - span_.from_ns) / most_instants + 1);

    for (StackId stack = 0; stack < parts_.size(); ++stack) {
        for (std::size_t kind = 0; kind < sample_kind_count; ++kind) {
            parts_[stack][kind] = part_in(mpi, stack, static_cast<SampleKind>(kind));
        }
    }

    std::vector<RanksAtInstant> instants(instants_before(span_.to_ns));
    profile.for_each_rank("finding waits", [&](std::size_t index, model::RankReader& rank, unsigned worker) {
        times_[index] = measure(index, rank, worker);
        rank.read_timeline([&](std::span<const TimedCount> samples) {
            for (const TimedCount& sample : samples) {
                const Part part = part_of(index, sample);
                if (part == Part::none) continue;
                auto counter = part == Part::waits ? &RanksAtInstant::waiting : &RanksAtInstant::working;
                if (part == Part::finalizes) {
                    counter = &RanksAtInstant::finalizing;
                    finalize_ns_[index] = std::min(finalize_ns_[index], sample.end_ns);
                }
                for (auto at = instants_before(sample.begin_ns), end = instants_before(sample.end_ns); at < end; ++at) {
                    (instants[at].*counter).fetch_add(1, std::memory_order_relaxed);
                }
            }
        });
    });

    const double periods_per_step = static_cast<double>(step_ns_) / static_cast<double>(period_ns);
    double waiting = 0, unexplained = 0;
    charged_before_ = {0};
    for (const RanksAtInstant& ranks : instants) {
        const double periods = periods_per_step * (ranks.waiting + (ranks.working == 0 ? 0 : ranks.finalizing.load()));
        waiting += periods;
        if (ranks.working == 0) unexplained += periods;
        charged_before_.push_back(charged_before_.back() + (ranks.working == 0 ? 0 : periods / ranks.working));
    }
    waiting_ = std::llround(waiting);
    unexplained_ = std::llround(unexplained);
}

Blame::Part Blame::part_in(const MpiStacks& mpi, StackId stack, SampleKind kind) {
    const State state = mpi.state({.stack = stack, .kind = kind});
    if (state == State::mpi_wait) return Part::waits;
    if (is_in_finalize(mpi, stack)) return Part::finalizes;
    // Unknown time may itself be waiting.
    return state == State::unknown || mpi.role(stack) == CallRole::shut_down ? Part::none : Part::works;
}

Blame::Part Blame::part_of(std::size_t index, const TimedCount& sample) const {
    if (!times_[index].follows(sample)) return Part::none;
    const Part part = parts_[sample.stack][static_cast<std::size_t>(sample.kind)];
    // Nobody waits for a rank that has reached its end.
    return part == Part::works && sample.end_ns > finalize_ns_[index] ? Part::none : part;
}

std::size_t Blame::instants_before(std::int64_t time_ns) const {
    const std::int64_t offset = std::clamp(time_ns, span_.from_ns, span_.to_ns) - span_.from_ns;
    return offset == 0 ? 0 : (offset - 1) / step_ns_ + 1;
}

double Blame::charge(std::size_t index, const TimedCount& sample) const {
    if (part_of(index, sample) != Part::works) return 0;
    return charged_before_[instants_before(sample.end_ns)] - charged_before_[instants_before(sample.begin_ns)];
}

std::vector<Count> Blame::counts(std::size_t index, model::RankReader& rank) const {
    std::vector<ChargedStack> charges;
    std::unordered_map<std::uint64_t, std::size_t> places;
    rank.read_timeline([&](std::span<const TimedCount> samples) {
        for (const TimedCount& sample : samples) {
            const double periods = charge(index, sample);
            if (periods <= 0) continue;
            const auto key = std::uint64_t{sample.stack} << 8 | static_cast<std::uint8_t>(sample.kind);
            const auto [place, is_new] = places.try_emplace(key, charges.size());
            if (is_new) charges.push_back({Count(sample)});
            charges[place->second].periods += periods;
        }
    });
    return whole_periods(charges);
}

std::string Blame::warning() const {
    if (times_.size() < 2) {
        return "blame compares ranks, and only one is chosen; choose those that wait too, and use --by rank";
    }
    if (waiting_ == 0) return "no rank waited in MPI, so there is nothing to blame";
    if (20 * unexplained_ < waiting_) return "";
    return fmt::format("{}% of the waiting is charged to nobody, because no chosen rank was working meanwhile",
                       100 * unexplained_ / waiting_);
}

}  // namespace mpisample::analysis
