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

/// The time that one rank's workers have idled, as it grows over the run.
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

/// Names stacks in the program's own terms.
class OwnNames {
public:
    OwnNames(const Profile& profile, const MpiStacks& mpi)
        : profile_(profile), mpi_(mpi), runtime_(runtime_frames(profile)) {}

    /// The innermost function and its caller.
    NamePair of(StackId stack) const {
        if (mpi_.in_mpi(stack)) return {mpi_.call(stack), name(own_part(caller(mpi_.entry(stack))))};
        const StackId own = own_part(stack);
        return {name(own), name(own_part(caller(own)))};
    }

private:
    StackId caller(StackId stack) const { return profile_.stacks[stack].caller; }

    StackId own_part(StackId stack) const {
        for (; stack != root_stack; stack = caller(stack)) {
            const FrameId frame = profile_.stacks[stack].frame;
            if (!runtime_[frame] && !profile_.frames[frame].is_marker()) break;
        }
        return stack;
    }

    std::string name(StackId stack) const {
        return stack == root_stack ? "" : profile_.frames[profile_.stacks[stack].frame].name;
    }

    const Profile& profile_;
    const MpiStacks& mpi_;
    std::vector<bool> runtime_;
};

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

std::map<StackId, std::int64_t> idle_ns_by_serial_stack(const TeamStacks& teams, model::RankReader& rank) {
    const IdleTime idle(teams, rank);
    std::map<StackId, std::int64_t> idle_ns;
    rank.read_timeline([&](std::span<const TimedCount> samples) {
        for (const TimedCount& sample : samples) {
            if (!sample.main_thread || !sample.principal || teams[sample.stack].team != 0) continue;
            idle_ns[sample.stack] += idle.before(sample.end_ns) - idle.before(sample.begin_ns);
        }
    });
    return idle_ns;
}

void list_regions(const Profile& profile, const TeamStacks& teams, const OwnNames& names, OpenmpSummary& summary) {
    std::map<StackId, OpenmpRegionCost> by_stack;
    for (const Count& count : profile.counts) {
        const TeamStacks::Facts facts = teams[count.stack];
        if (facts.activity == Activity::idles) summary.idle += count.weight;
        if (facts.activity == Activity::waits) summary.waiting += count.weight;
        if (facts.region == root_stack) continue;
        OpenmpRegionCost& cost = by_stack[facts.region];
        (facts.activity == Activity::waits ? cost.waiting : cost.working) += count.weight;
    }
    std::map<NamePair, OpenmpRegionCost> by_name;
    for (const auto& [stack, part] : by_stack) {
        OpenmpRegionCost& cost = by_name[names.of(stack)];
        cost.working += part.working;
        cost.waiting += part.waiting;
    }
    for (const auto& [name, cost] : by_name)
        summary.regions.push_back({name.first, name.second, cost.working, cost.waiting});
    sort_largest_first(summary.regions, &OpenmpRegionCost::waiting);
}

}  // namespace

OpenmpSummary summarize_openmp(const Profile& profile, const MpiStacks& mpi, bool with_timelines) {
    OpenmpSummary summary;
    const TeamStacks teams(profile);
    if (teams.empty()) return summary;
    const OwnNames names(profile, mpi);
    list_regions(profile, teams, names, summary);

    const format::Header& header = profile.run.header;
    std::map<NamePair, std::int64_t> serial;
    std::mutex mutex;
    profile.for_each_rank("measuring teams", [&](std::size_t, model::RankReader& rank, unsigned) {
        const std::uint64_t total = time_of_teams(teams, mpi, rank.counts());
        std::map<StackId, std::int64_t> of_rank;
        if (with_timelines && header.event_is_time && summary.idle > 0) of_rank = idle_ns_by_serial_stack(teams, rank);
        const std::lock_guard lock(mutex);
        summary.total += total;
        for (const auto& [stack, idle_ns] : of_rank) serial[names.of(stack)] += idle_ns;
    });
    for (const auto& [name, idle_ns] : serial) {
        const double periods = static_cast<double>(idle_ns) / static_cast<double>(header.period);
        if (!name.first.empty() && periods >= 1) summary.serial.push_back({name.first, name.second, periods});
    }
    sort_largest_first(summary.serial, &SerialCode::idle);
    return summary;
}

}  // namespace mpisample::analysis
