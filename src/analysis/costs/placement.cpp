#include "analysis/costs/placement.hpp"

#include <bitset>
#include <map>

#include "analysis/costs/efficiency.hpp"
#include "analysis/openmp/teams.hpp"
#include "analysis/report/spreads.hpp"
#include "base/text.hpp"
#include "format/metric_names.hpp"

namespace mpisample::analysis {
namespace {

using CpuSet = std::bitset<8192>;

constexpr double busy_demand = 0.5, notable_waiting = 0.15;
constexpr std::uint64_t fewest_working_samples = 50;

CpuSet parse_cpus(std::string_view list) {
    CpuSet cpus;
    for (const std::string_view range : base::split(list, ',')) {
        const auto ends = base::split(range, '-');
        const std::size_t last = base::parse_integer<std::size_t>(ends.back()).value_or(0);
        for (std::size_t cpu = base::parse_integer<std::size_t>(ends.front()).value_or(cpus.size());
             cpu <= last && cpu < cpus.size(); ++cpu) {
            cpus.set(cpu);
        }
    }
    return cpus;
}

struct BusyThread {
    std::size_t rank;
    const ThreadPlacement* placement;
};

void find_crowding_on(const std::string& host, std::size_t node_cpus, const std::vector<BusyThread>& threads,
                      std::vector<Crowding>& found) {
    std::map<std::string_view, CpuSet> sets;
    CpuSet used;
    for (const BusyThread& thread : threads) {
        const std::string& list = thread.placement->cpus;
        if (!sets.contains(list)) used |= sets[list] = parse_cpus(list);
    }
    const std::size_t unused = node_cpus - std::min(node_cpus, used.count());
    // Ranks that only poll are busy too, but more CPUs would not help them.
    const auto at_work = std::ranges::count_if(
        threads, [](const BusyThread& thread) { return thread.placement->working >= busy_demand; });
    const bool overfills_node = static_cast<std::size_t>(at_work) > node_cpus;
    if (unused == 0 && !overfills_node) return;
    for (const auto& [list, cpus] : sets) {
        Crowding crowding{host, std::string(list), {}, 0, cpus.count(), unused, node_cpus};
        crowding.overfills_node = overfills_node;
        std::map<std::string_view, std::size_t> pools;
        double demand = 0, waiting = 0;
        for (const auto& [rank, placement] : threads) {
            if ((sets.at(placement->cpus) & ~cpus).any()) continue;
            if (crowding.ranks.empty() || crowding.ranks.back() != rank) crowding.ranks.push_back(rank);
            ++crowding.threads;
            demand += placement->demand;
            waiting += placement->waiting;
            if (!placement->pool.owner.empty() && ++pools[placement->pool.owner] > crowding.pool_threads)
                crowding.pool = placement->pool, crowding.pool_threads = pools[placement->pool.owner];
        }
        crowding.waiting_share = waiting / demand;
        if (crowding.threads > cpus.count() && crowding.waiting_share >= notable_waiting) found.push_back(crowding);
    }
}

}  // namespace

/// A thread belongs to the pool of its outermost frame in a library that has one. OpenMP takes precedence, also inside
/// a BLAS that is built on it.
PlacementMeter::PlacementMeter(const Profile& profile, const MpiStacks& mpi) : mpi_(mpi), pool_frames_(mpi.size()) {
    for (const Frame& frame : profile.frames) {
        const bool is_openmp = is_made_by_openmp(frame) || frame.library() == runtimes::LibraryKind::openmp;
        pools_.push_back(is_openmp ? runtimes::openmp_pool : runtimes::thread_pool_of(base::base_name(frame.module)));
    }
    pool_frames_[root_stack] = static_cast<FrameId>(pools_.size());
    pools_.emplace_back();
    for (StackId stack = 1; stack < mpi.size(); ++stack) {
        const auto [caller, frame] = profile.stacks[stack];
        const bool is_first = pools_[pool_frames_[caller]].owner.empty();
        pool_frames_[stack] =
            is_first || pools_[frame].owner == runtimes::openmp_pool.owner ? frame : pool_frames_[caller];
    }
}

RankPlacement PlacementMeter::measure(const format::Contents& file, std::span<const Count> counts,
                                      std::uint64_t working) const {
    struct History {
        std::map<std::string_view, std::int64_t> held_ns;
        std::string_view latest;
        std::int64_t since_ns = 0;
        std::uint64_t ready = 0, waiting = 0, outside_mpi = 0;
        Count heaviest{};
    };
    RankPlacement placement;
    std::map<std::uint64_t, History> threads;
    for (const format::MetricValue& value : file.metric_values) {
        const std::string_view name = file.metrics[value.metric].name;
        if (name == format::names::node_cpus) placement.node_cpus = value.value;
        if (!name.starts_with(format::names::thread_on_cpus) || value.value >= file.threads.size()) continue;
        History& thread = threads[value.value];
        if (!thread.latest.empty()) thread.held_ns[thread.latest] += value.time_ns - thread.since_ns;
        thread.latest = name.substr(format::names::thread_on_cpus.size());
        thread.since_ns = value.time_ns;
    }
    for (const Count& count : counts) {
        const auto thread = threads.find(count.thread);
        if (thread == threads.end() || count.kind == SampleKind::blocked || !is_working(mpi_, count)) continue;
        if (!mpi_.in_mpi(count.stack) && !mpi_.is_background(count.stack)) thread->second.outside_mpi += count.weight;
        if (!count.main_thread && count.stack != root_stack && count.kind == SampleKind::running &&
            count.weight > thread->second.heaviest.weight)
            thread->second.heaviest = count;
        thread->second.ready += count.weight;
        if (count.kind == SampleKind::preempted) thread->second.waiting += count.weight;
    }
    const double per_weight = working < fewest_working_samples ? 0 : 1 / static_cast<double>(working);
    for (auto& [id, thread] : threads) {
        thread.held_ns[thread.latest] += file.thread_ends_ns[id].value_or(file.last_time_ns) - thread.since_ns;
        const auto longest = std::ranges::max_element(thread.held_ns, {}, [](const auto& held) { return held.second; });
        placement.threads.push_back(
            {file.threads[id].number, std::string(longest->first), static_cast<double>(thread.ready) * per_weight,
             static_cast<double>(thread.waiting) * per_weight, static_cast<double>(thread.outside_mpi) * per_weight,
             pools_[pool_frames_[thread.heaviest.stack]]});
    }
    return placement;
}

std::vector<Crowding> find_crowding(const Profile& profile, std::span<const RankPlacement> ranks) {
    std::map<std::string, std::pair<std::size_t, std::vector<BusyThread>>> hosts;
    for (std::size_t index = 0; index < ranks.size(); ++index) {
        auto& [node_cpus, busy] = hosts[profile.ranks[index].host];
        node_cpus = std::max<std::size_t>(node_cpus, ranks[index].node_cpus);
        for (const ThreadPlacement& thread : ranks[index].threads) {
            if (thread.demand >= busy_demand) busy.push_back({index, &thread});
        }
    }
    std::vector<Crowding> found;
    for (const auto& [host, node] : hosts) find_crowding_on(host, node.first, node.second, found);
    sort_largest_first(found, &Crowding::waiting_share);
    return found;
}

}  // namespace mpisample::analysis
