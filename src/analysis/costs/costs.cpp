#include "analysis/costs/costs.hpp"

#include "analysis/report/spreads.hpp"
#include "analysis/waiting/code_paths.hpp"
#include "format/metric_names.hpp"

namespace mpisample::analysis {
namespace {

/// Keeps only the last value in each of a few equal parts of the time, so that memory does not grow with the run.
Series thinned(const std::vector<format::MetricValue>& values) {
    constexpr std::int64_t parts = 48;
    Series series;
    std::int64_t last_part = -1;
    for (const format::MetricValue& value : values) {
        const std::int64_t step_ns = std::max<std::int64_t>(0, values.back().time_ns - values.front().time_ns) / parts;
        const std::int64_t part = (value.time_ns - values.front().time_ns) / (step_ns + 1);
        if (part == std::exchange(last_part, part) && series.size() > 1) series.pop_back();
        series.emplace_back(value.time_ns, value.value);
    }
    return series;
}

/// The increase of a cumulative metric between --from and --to. Also fills `series` with its values.
std::optional<std::uint64_t> rise_of(model::RankReader& rank, std::string_view name, Series& series) {
    const std::vector<format::MetricValue> values = rank.metric_values(name);
    const std::optional<std::uint64_t> before = rank.value_before_range(name);
    series = thinned(values);
    if (values.empty()) return before ? std::optional<std::uint64_t>(0) : std::nullopt;
    return values.back().value - std::min(values.back().value, before.value_or(0));
}

std::vector<MpiVariable> variables_of(model::RankReader& rank) {
    std::vector<MpiVariable> variables;
    for (const format::Metric& metric : rank.contents().metrics) {
        if (!metric.name.starts_with(format::names::mpi_variable)) continue;
        const std::vector<format::MetricValue> values = rank.metric_values(metric.name);
        if (values.empty()) continue;
        const double unit = metric.unit == "millionths" ? 1e-6 : 1;
        const format::MetricValue largest = std::ranges::max(values, {}, &format::MetricValue::value);
        variables.push_back({metric.name, unit * static_cast<double>(largest.value),
                             unit * static_cast<double>(values.back().value), largest.time_ns});
    }
    return variables;
}

std::vector<FileCost> file_costs(const Profile& profile, const MpiStacks& mpi) {
    std::map<std::string_view, std::uint64_t> weights;
    for (const Count& count : profile.counts) {
        if (mpi.state(count) != State::io) continue;
        const Frame& innermost = profile.frames[profile.stacks[count.stack].frame];
        weights[is_file_label(innermost) ? std::string_view(innermost.module) : ""] += count.weight;
    }
    std::vector<FileCost> files;
    files.reserve(weights.size());
    for (const auto& [path, weight] : weights) files.push_back({std::string(path), weight});
    sort_largest_first(files, &FileCost::weight);
    return files;
}

}  // namespace

std::vector<std::string> counter_names(const Profile& profile) {
    std::vector<std::string> names;
    for (const format::Metric& metric : profile.metrics) {
        if (metric.kind == format::MetricKind::on_samples) names.push_back(metric.name);
    }
    return names;
}

std::vector<Count> counter_totals(const Profile& profile, const std::string& name) {
    std::map<std::pair<StackId, SampleKind>, std::uint64_t> weights;
    std::mutex mutex;
    profile.for_each_rank("counting", [&](std::size_t, model::RankReader& rank, unsigned) {
        const std::vector<Count> counts = rank.counter_counts(name);
        const std::lock_guard lock(mutex);
        for (const Count& count : counts) weights[{count.stack, count.kind}] += count.weight;
    });
    std::vector<Count> totals;
    totals.reserve(weights.size());
    for (const auto& [key, weight] : weights)
        totals.push_back({.stack = key.first, .kind = key.second, .weight = weight});
    return totals;
}

CostTally::CostTally(const Profile& profile, const MpiStacks& mpi)
    : profile_(profile), mpi_(mpi), work_(profile, mpi), placement_(profile, mpi) {
    costs_.ranks.resize(profile.ranks.size());
    costs_.counter_names = counter_names(profile);
}

void CostTally::add_rank(std::size_t index, model::RankReader& rank, std::span<const Count> counts,
                         const RankTimes& times) {
    RankCosts& costs = costs_.ranks[index];
    costs.read_bytes = rise_of(rank, format::names::read, costs.read);
    costs.written_bytes = rise_of(rank, format::names::written, costs.written);
    Series unused;
    costs.openmp_regions = rise_of(rank, format::names::openmp_regions, unused);
    costs.resident = thinned(rank.metric_values(format::names::resident));
    costs.memory = measure_memory(profile_, index, rank);
    costs.variables = variables_of(rank);
    costs.work = work_.measure(counts, times);
    costs.placement = placement_.measure(rank.contents(), counts, costs.work.working);
    add_counters(rank, costs);
}

void CostTally::add_counters(model::RankReader& rank, RankCosts& costs) {
    const std::vector<format::Metric>& own = rank.contents().metrics;
    costs.counters_scaled = std::ranges::count(own, format::names::counters_scaled, &format::Metric::name) != 0;
    costs.counters.resize(costs_.counter_names.size());
    for (std::size_t counter = 0; counter < costs.counters.size(); ++counter) {
        if (std::ranges::count(own, costs_.counter_names[counter], &format::Metric::name) == 0) continue;
        const std::vector<Count> counts = rank.counter_counts(costs_.counter_names[counter]);
        const std::lock_guard lock(mutex_);
        std::uint64_t total = 0;
        for (const Count& count : counts) {
            total += count.weight;
            counters_.try_emplace(count.stack, costs.counters.size()).first->second[counter] += count.weight;
        }
        costs.counters[counter] = total;
    }
}

Costs CostTally::finish(std::span<const RankTimes> times) && {
    costs_.files = file_costs(profile_, mpi_);
    costs_.libraries = library_costs(profile_, mpi_);
    if (!counters_.empty()) {
        const CodePaths paths(profile_, mpi_, TeamStacks(profile_), CodePaths::Functions::own);
        std::map<std::string_view, std::vector<std::uint64_t>> by_function;
        for (const auto& [stack, counts] : counters_) {
            auto& sums =
                by_function.try_emplace(paths.name_or_unknown(paths.path_of_stack(stack)), counts.size()).first->second;
            std::ranges::transform(sums, counts, sums.begin(), std::plus<>{});
        }
        for (const auto& [name, sums] : by_function) costs_.counters.push_back({std::string(name), sums});
        sort_largest_first(costs_.counters, &FunctionCounters::counts);
    }
    if (profile_.run.run_count > 1) return std::move(costs_);

    std::vector<std::optional<RankMemory>> memory;
    std::vector<RankPlacement> placement;
    for (RankCosts& rank : costs_.ranks) {
        rank.work.take_off(times[memory.size()].waiting_outside_mpi);
        memory.push_back(rank.memory);
        placement.push_back(rank.placement);
    }
    costs_.memory = judge_memory(profile_, memory);
    if (profile_.run.header.event_is_time) costs_.crowding = find_crowding(profile_, placement);
    return std::move(costs_);
}

void add_efficiency(Costs& costs, std::optional<double> saved_by_ideal_network) {
    std::vector<RankWork> work(costs.ranks.size());
    std::ranges::transform(costs.ranks, work.begin(), &RankCosts::work);
    costs.efficiency = efficiency_of(work, saved_by_ideal_network);
}

}  // namespace mpisample::analysis
