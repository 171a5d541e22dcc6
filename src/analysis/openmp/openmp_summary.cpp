#include "analysis/openmp/openmp_summary.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "analysis/openmp/teams.hpp"
#include "analysis/report/spreads.hpp"

namespace mpisample::analysis {
namespace {

using Activity = TeamStacks::Activity;
using NamePair = std::pair<std::string, std::string>;

/// The cumulative idle time of one rank's workers, as a function of time.
class IdleTime {
public:
    IdleTime(const TeamStacks& teams, model::RankReader& rank) {
        rank.read_timeline([&](std::span<const TimedCount> samples) {
            for (const TimedCount& sample : samples) {
                if (!sample.principal || teams[sample.stack].activity != Activity::idles) continue;
                steps_.push_back({sample.begin_ns, 1});
                steps_.push_back({sample.end_ns, -1});
            }
        });
        std::ranges::sort(steps_, {}, &Step::time_ns);
        for (std::size_t i = 1; i < steps_.size(); ++i) {
            steps_[i].threads += steps_[i - 1].threads;
            steps_[i].before_ns = steps_[i - 1].until(steps_[i].time_ns);
        }
    }

    std::int64_t before(std::int64_t time_ns) const {
        const auto next = std::ranges::upper_bound(steps_, time_ns, {}, &Step::time_ns);
        return next == steps_.begin() ? 0 : std::prev(next)->until(time_ns);
    }

private:
    struct Step {
        std::int64_t time_ns, threads, before_ns = 0;

        std::int64_t until(std::int64_t later_ns) const { return before_ns + threads * (later_ns - time_ns); }
    };
    std::vector<Step> steps_;
};

/// The program's innermost function or MPI call, and its caller.
NamePair own_names(const CodePaths& paths, StackId stack) {
    const Path path = paths.path_of_stack(stack);
    return {paths.name(path), paths.name(paths.caller_of(path))};
}

/// The region's function, and the one that has opened it.
NamePair region_names(const Profile& profile, const CodePaths& paths, StackId region) {
    return {profile.frames[profile.stacks[region].frame].name, own_names(paths, region).first};
}

std::uint64_t time_of_teams(const TeamStacks& teams, const MpiStacks& mpi, std::span<const Count> counts) {
    std::set<format::ThreadId> members;
    for (const Count& count : counts) {
        const TeamStacks::Facts facts = teams[count.stack];
        if (facts.team != 0 || facts.activity != Activity::works) members.insert(count.thread);
    }
    std::uint64_t total = 0;
    for (const Count& count : counts) {
        if (members.contains(count.thread) && communicates(mpi.role(count.stack))) total += count.weight;
    }
    return total;
}

/// By the main thread's stack outside regions, and by whether it computes there.
using IdleByStack = std::map<std::pair<StackId, bool>, std::int64_t>;

IdleByStack idle_ns_by_serial_stack(const MpiStacks& mpi, const TeamStacks& teams, model::RankReader& rank) {
    const IdleTime idle(teams, rank);
    IdleByStack idle_ns;
    rank.read_timeline([&](std::span<const TimedCount> samples) {
        for (const TimedCount& sample : samples) {
            if (!sample.main_thread || !sample.principal || teams[sample.stack].team != 0) continue;
            idle_ns[{sample.stack, mpi.state(sample) == State::compute}] +=
                idle.before(sample.end_ns) - idle.before(sample.begin_ns);
        }
    });
    return idle_ns;
}

/// What one rank adds to the summary.
struct RankShare {
    RankTeams teams;
    std::map<NamePair, OpenmpRegionCost> regions;
    std::map<NamePair, OpenmpLoss> losses;
    std::map<NamePair, double> idle;
};

struct ThreadTimes {
    double working = 0, waiting = 0;
};

// Divides each region's waiting into the overhead of opening it, and real waiting. In samples both look the same, so
// the overhead is estimated from the number of openings. Each opening is assumed to cost up to 5 us of any thread's
// waiting. Waking sleeping threads takes longer, but then every thread waits, even the last to arrive. So up to 50 us
// count if the thread that waits least has them too:
//
//     opening = max(min(least waiting, 50 us * openings), min(most waiting, 5 us * openings))
//
// In a team of one thread, all waiting is opening.
void measure_regions(const Profile& profile, const TeamStacks& teams, const CodePaths& paths,
                     std::span<const Count> counts, RankShare& share) {
    constexpr double usual_opening_s = 5e-6, longest_opening_s = 50e-6;
    std::map<NamePair, std::pair<StackId, std::map<format::ThreadId, ThreadTimes>>> regions;
    std::map<format::ThreadId, double> preempted;
    for (const Count& count : counts) {
        const TeamStacks::Facts facts = teams[count.stack];
        if (facts.region == root_stack) continue;
        const NamePair names = region_names(profile, paths, facts.region);
        const auto weight = static_cast<double>(count.weight);
        const bool waits = facts.activity == Activity::waits;
        (waits ? share.regions[names].waiting : share.regions[names].working) += count.weight;
        auto& [stack, threads] = regions[names];
        stack = facts.region;
        (waits ? threads[count.thread].waiting : threads[count.thread].working) += weight;
        if (count.kind == SampleKind::preempted)
            share.teams.preempted = std::max(share.teams.preempted, preempted[count.thread] += weight);
    }
    const auto waiting_range = [](const auto& threads) {
        const auto [least, most] =
            std::ranges::minmax_element(threads, {}, [](const auto& entry) { return entry.second.waiting; });
        return std::pair(least->second.waiting, most->second.waiting);
    };
    // Only the total number of openings is recorded, so it is shared among the regions by their waiting.
    double all_least = 1e-9, all_most = 1e-9;
    for (const auto& [names, region] : regions) {
        const auto [least, most] = waiting_range(region.second);
        all_least += least, all_most += most;
    }
    const double openings = static_cast<double>(share.teams.regions_opened) / profile.amount(1);
    for (const auto& [names, region] : regions) {
        const auto& [stack, threads] = region;
        const auto size = static_cast<double>(threads.size());
        ThreadTimes mean;
        double most_work = 0;
        for (const auto& [thread, times] : threads) {
            mean = {mean.working + times.working / size, mean.waiting + times.waiting / size};
            most_work = std::max(most_work, times.working);
        }
        const auto [least, most] = waiting_range(threads);
        const double opening = size == 1 ? most
                                         : std::max(least * std::min(1.0, longest_opening_s * openings / all_least),
                                                    most * std::min(1.0, usual_opening_s * openings / all_most));
        const double waiting = std::max(0.0, mean.waiting - opening);
        const OpenmpLoss loss{opening, waiting, std::min(waiting, most_work - mean.working)};
        share.regions[names].opening = opening * size;
        share.losses[own_names(paths, stack)] += loss;
        share.teams.loss += loss;
        share.teams.threads = std::max(share.teams.threads, threads.size());
    }
}

void measure_serial_code(const Profile& profile, const MpiStacks& mpi, const TeamStacks& teams, const CodePaths& paths,
                         model::RankReader& rank, RankShare& share) {
    for (const auto& [key, idle_ns] : idle_ns_by_serial_stack(mpi, teams, rank)) {
        const auto [stack, computes] = key;
        const double idle = static_cast<double>(idle_ns) / static_cast<double>(profile.run.header.period);
        const NamePair names = own_names(paths, stack);
        if (names.first.empty()) continue;
        share.idle[names] += idle;
        if (!computes) continue;
        // If the code were parallel, the idle time would be saved, divided by the number of threads.
        const OpenmpLoss loss{.serial = idle / static_cast<double>(std::max<std::size_t>(2, share.teams.threads))};
        share.losses[names] += loss;
        share.teams.loss += loss;
    }
}

}  // namespace

OpenmpSummary summarize_openmp(const Profile& profile, const MpiStacks& mpi, const CodePaths& paths, const Costs& costs,
                               bool with_timelines) {
    OpenmpSummary summary;
    const TeamStacks teams(profile);
    if (teams.empty()) return summary;
    for (const Count& count : profile.counts) {
        if (teams[count.stack].activity == Activity::idles) summary.idle += count.weight;
        if (teams[count.stack].activity == Activity::waits) summary.waiting += count.weight;
    }
    summary.ranks.resize(profile.ranks.size());
    std::map<NamePair, OpenmpRegionCost> regions;
    std::map<NamePair, double> serial;
    std::mutex mutex;
    profile.for_each_rank("measuring teams", [&](std::size_t index, model::RankReader& rank, unsigned) {
        const std::vector<Count> counts = rank.counts();
        const std::uint64_t total = time_of_teams(teams, mpi, counts);
        RankShare share;
        share.teams.regions_opened = costs.ranks[index].openmp_regions.value_or(0);
        measure_regions(profile, teams, paths, counts, share);
        if (with_timelines && profile.run.header.event_is_time && summary.idle > 0)
            measure_serial_code(profile, mpi, teams, paths, rank, share);
        summary.ranks[index] = share.teams;

        const std::lock_guard lock(mutex);
        summary.total += total;
        for (const auto& [names, loss] : share.losses) summary.losses[names] += loss;
        for (const auto& [names, idle] : share.idle) serial[names] += idle;
        for (const auto& [names, part] : share.regions) {
            OpenmpRegionCost& sum = regions[names];
            sum = {names.first, names.second, sum.working + part.working, sum.waiting + part.waiting,
                   sum.opening + part.opening};
        }
    });
    for (auto& [names, cost] : regions) summary.regions.push_back(std::move(cost));
    sort_largest_first(summary.regions, &OpenmpRegionCost::waiting);
    for (const auto& [names, idle] : serial) {
        if (idle >= 1) summary.serial.push_back({names.first, names.second, idle});
    }
    sort_largest_first(summary.serial, &SerialCode::idle);
    return summary;
}

}  // namespace mpisample::analysis
