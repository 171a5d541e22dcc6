#include "analysis/mpi_state/blame.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/pair_table.hpp"

namespace mpisample::analysis {
namespace {

struct ChargedStack {
    Count count;
    double periods = 0;
    double work = 0;  ///< Since MPI_Init.
    double waited_for = 0;
};

struct PathExcess {
    double work = 0, waited_for = 0;
    double excess = 0;  ///< Over the waiter's time in the same path.
    bool is_significant = false;
};

/// Carries each remainder to the next stack, so that many small charges are not all rounded away.
std::vector<Count> whole_periods(const std::vector<ChargedStack>& charges) {
    std::vector<Count> counts;
    double owed = 0;
    for (const ChargedStack& charge : charges) {
        if (charge.periods <= 0) continue;
        Count count = charge.count;
        owed += charge.periods;
        count.weight = static_cast<std::uint64_t>(std::max(0.0, std::round(owed)));
        owed -= static_cast<double>(count.weight);
        if (count.weight != 0) counts.push_back(count);
    }
    return counts;
}

std::vector<ChargedStack> charges_by_stack(const TeamBlame& blame, model::RankReader& rank) {
    std::vector<ChargedStack> charges;
    base::PairTable places;
    rank.read_timeline([&](std::span<const TimedCount> samples) {
        for (const TimedCount& sample : samples) {
            const double periods = blame.charge(sample);
            if (periods <= 0) continue;
            const std::uint32_t place = places.add({sample.stack, static_cast<std::uint64_t>(sample.kind)});
            if (place == charges.size()) charges.push_back({Count(sample)});
            charges[place].periods += periods;
        }
    });
    return charges;
}

/// A delay goes to the code in which the late rank spent more time than its waiter. First to what ran while it was
/// waited for, and only if that is too little to the rest: the waiter may have used that time for work of its own.
std::unordered_map<StackId, double> delay_rates(std::map<StackId, PathExcess> paths, const Delay& delay,
                                                const RankWaits& waiter) {
    bool any_is_significant = false;
    for (auto& [path, own] : paths) {
        const auto found = std::ranges::lower_bound(waiter.profile, path, {}, &RankWaits::Work::path);
        const double theirs = found != waiter.profile.end() && found->path == path ? found->amount : 0;
        own.excess = std::max(0.0, own.work - theirs);
        own.is_significant = own.excess > 2 * std::sqrt(2 * waiter.sample_weight * theirs);
        any_is_significant |= own.is_significant;
    }
    std::erase_if(paths, [&](const auto& entry) {
        return entry.second.excess <= 0 || (any_is_significant && !entry.second.is_significant);
    });
    double meanwhile = 0, rest = 0;
    for (auto& [path, own] : paths) {
        meanwhile += own.waited_for = std::min(own.excess, own.waited_for);
        rest += own.excess - own.waited_for;
    }
    const double rest_share = rest > 0 ? std::clamp((delay.lead - meanwhile) / rest, 0.0, 1.0) : 0;
    std::unordered_map<StackId, double> rates;
    for (const auto& [path, own] : paths) {
        const double part = own.waited_for + rest_share * (own.excess - own.waited_for);
        rates[path] = delay.caused * part / (meanwhile + rest_share * rest) / own.work;
    }
    return rates;
}

}  // namespace

Blame::Blame(const Profile& profile, const MpiStacks& mpi, const MeasureRank& measure)
    : teams_(profile),
      graph_(profile, mpi, measure),
      delays_(find_delays(graph_)),
      meanwhile_(charge_meanwhile(graph_, delays_.open, profile.selection.jobs)) {
    double all = 0, certain = 0, without_partners = 0;
    for (const Wait& wait : graph_.waits) {
        all += wait.amount;
        certain += wait.amount - wait.doubtful;
        if (wait.kind == Wait::Kind::unknown) without_partners += wait.amount;
    }
    double explained = delays_.for_any_source;
    for (const Delay& delay : delays_.of_rank) explained += delay.caused;
    waiting_ = std::llround(std::max(certain, explained + meanwhile_.unexplained));
    share_without_partners_ = all > 0 ? without_partners / all : 0;
}

std::uint64_t Blame::unexplained() const {
    return std::llround(meanwhile_.unexplained);
}

std::uint64_t Blame::for_any_source() const {
    return std::llround(delays_.for_any_source);
}

double Blame::OfRank::meanwhile(const TimedCount& sample) const {
    const float* const charges = blame_.meanwhile_.charges[index_].data();
    const Instants& instants = blame_.graph_.instants;
    const std::size_t end = instants.before(sample.end_ns);
    return std::accumulate(charges + std::min(end, instants.before(sample.begin_ns)), charges + end, 0.0);
}

double Blame::OfRank::charge(const TimedCount& sample) const {
    if (passed_on_) return passed_on_->charge(sample);
    if (!blame_.graph_.is_work(index_, sample)) return 0;
    const auto rate = rates_.find(blame_.graph_.path(sample.stack));
    const bool delays = rate != rates_.end() && sample.end_ns > blame_.ranks()[index_].started_ns;
    return meanwhile_scale_ * meanwhile(sample) + (delays ? rate->second * static_cast<double>(sample.weight) : 0);
}

Blame::OfRank Blame::of_rank(std::size_t index, model::RankReader& rank) const {
    OfRank result(*this, index);
    const RankWaits& own = graph_.ranks[index];
    const Delay& delay = delays_.of_rank[index];
    const double owed = std::accumulate(meanwhile_.charges[index].begin(), meanwhile_.charges[index].end(), 0.0);
    if (owed + delay.caused < 0.5) return result;

    std::vector<ChargedStack> charges;
    base::PairTable places;
    double found = 0;
    rank.read_timeline([&](std::span<const TimedCount> samples) {
        for (const TimedCount& sample : samples) {
            if (!graph_.is_work(index, sample)) continue;
            const double periods = result.meanwhile(sample);
            if (periods <= 0 && delay.caused <= 0) continue;
            const std::uint32_t place = places.add({sample.stack, static_cast<std::uint64_t>(sample.kind)});
            if (place == charges.size()) charges.push_back({Count(sample)});
            ChargedStack& charge = charges[place];
            charge.periods += periods;
            found += periods;
            if (delay.caused <= 0 || sample.end_ns <= own.started_ns) continue;
            charge.work += static_cast<double>(sample.weight);
            for (auto at = graph_.instants.before(sample.begin_ns), end = graph_.instants.before(sample.end_ns);
                 at < end; ++at) {
                if (own.cells[at] == RankWaits::is_waited_for) charge.waited_for += graph_.instants.periods_each;
            }
        }
    });
    result.meanwhile_scale_ = found > owed ? owed / found : 1;
    if (delay.caused > 0) {
        std::map<StackId, PathExcess> paths;
        for (const ChargedStack& charge : charges) {
            PathExcess& path = paths[graph_.path(charge.count.stack)];
            path.work += charge.work;
            path.waited_for += charge.waited_for;
        }
        result.rates_ = delay_rates(std::move(paths), delay, graph_.ranks[delay.waiter]);
    }
    for (ChargedStack& charge : charges) {
        const auto rate = result.rates_.find(graph_.path(charge.count.stack));
        charge.periods *= result.meanwhile_scale_;
        if (rate != result.rates_.end()) charge.periods += rate->second * charge.work;
    }
    if (!teams_.empty()) {
        const auto direct = [before = result](const TimedCount& sample) { return before.charge(sample); };
        charges = charges_by_stack(result.passed_on_.emplace(teams_, rank, direct), rank);
    }
    result.counts = whole_periods(charges);
    return result;
}

std::string Blame::warning() const {
    if (graph_.ranks.size() < 2) {
        return "blame compares ranks, and only one is chosen; choose those that wait too, and use --by rank";
    }
    if (waiting_ == 0) return "no rank waited in MPI, so there is nothing to blame";
    if (20 * (unexplained() + for_any_source()) < waiting_) return "";
    return fmt::format("{}% of the waiting is charged to nobody, {}because {}",
                       100 * (unexplained() + for_any_source()) / waiting_,
                       unexplained() > 0 && for_any_source() > 0 ? "mostly " : "",
                       for_any_source() > unexplained() ? "it was for any source, with no rank standing out"
                                                        : "no chosen rank that it was for was working meanwhile");
}

}  // namespace mpisample::analysis
