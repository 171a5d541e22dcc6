#include "analysis/costs/scaling.hpp"

#include <mutex>

#include "analysis/report/spreads.hpp"
#include "analysis/waiting/code_paths.hpp"
#include "base/error.hpp"

namespace mpisample::analysis {
namespace {

struct IdealAndActual {
    double ideal = 0, actual = 0;

    double loss() const { return actual - ideal; }
    void operator+=(const IdealAndActual& other) { ideal += other.ideal, actual += other.actual; }
};
using ByCaller = std::map<std::string, IdealAndActual>;

/// The caller to blame instead of the function, or null. If a function loses time under one caller and scales well
/// under the others, the fault lies with how that caller uses it.
const std::string* caller_at_fault(const ByCaller& callers) {
    IdealAndActual all;
    for (const auto& [caller, times] : callers) all += times;
    const auto worst = std::ranges::max_element(callers, {}, [](const auto& entry) { return entry.second.loss(); });
    const double others_ideal = all.ideal - worst->second.ideal, others_loss = all.loss() - worst->second.loss();
    const bool stands_out = all.loss() > 0 && others_ideal >= all.ideal / 4 && others_loss <= all.loss() / 5;
    return stands_out && !worst->first.empty() ? &worst->first : nullptr;
}

std::vector<ScalingLoss> losses(const ScaledRun& first, const ScaledRun& last, double ideal_factor) {
    std::map<std::string, ByCaller> functions;
    for (const auto& [function, callers] : first.by_function_and_caller) {
        for (const auto& [caller, time] : callers) functions[function][caller].ideal = time * ideal_factor;
    }
    for (const auto& [function, callers] : last.by_function_and_caller) {
        for (const auto& [caller, time] : callers) functions[function][caller].actual = time;
    }
    std::map<std::string, IdealAndActual> charged;
    for (const auto& [function, callers] : functions) {
        const std::string* at_fault = caller_at_fault(callers);
        for (const auto& [caller, times] : callers) charged[&caller == at_fault ? caller : function] += times;
    }
    double lost = 0;
    for (const auto& [name, times] : charged) lost += std::max(0.0, times.loss());
    std::vector<ScalingLoss> result;
    result.reserve(charged.size());
    for (const auto& [name, times] : charged)
        result.push_back({name, times.ideal, times.actual, lost > 0 ? times.loss() / lost : 0});
    sort_largest_first(result, [](const ScalingLoss& loss) { return loss.actual - loss.ideal; });
    return result;
}

}  // namespace

ScaledRun measure_scaled_run(const std::string& path, const Profile& profile) {
    if (!profile.run.header.event_is_time)
        throw base::Error("scaling compares time; record " + path + " without -e, and leave out --metric");
    const MpiStacks mpi(profile);
    const WorkMeter meter(profile, mpi);
    std::vector<RankWork> work(profile.ranks.size());
    std::vector<std::uint64_t> weights(mpi.size());
    std::uint64_t cpu_wait = 0;
    std::mutex mutex;
    profile.for_each_rank("measuring ranks", [&](std::size_t index, model::RankReader& rank, unsigned) {
        const std::vector<Count> counts = rank.counts();
        const RankTimes times = measure_rank(mpi, counts);
        work[index] = meter.measure(counts, times);
        const std::lock_guard lock(mutex);
        for (const Count& count : counts) {
            if (!times.is_rank_thread(count) || !is_working(mpi, count)) continue;
            (count.kind == SampleKind::preempted ? cpu_wait : weights[count.stack]) += count.weight;
        }
    });

    ScaledRun run;
    const auto recorded = static_cast<double>(profile.ranks.size());
    run.path = path;
    run.ranks = std::max<std::uint64_t>(profile.run.header.world_size, profile.ranks.size());
    run.elapsed = profile.amount(std::ranges::max(work, {}, &RankWork::working).working);
    if (run.elapsed == 0) throw base::Error(path + " has no samples outside MPI's start and end; record a longer run");
    run.pop = efficiency_of(work);
    run.cpu_wait = profile.amount(cpu_wait) / recorded;
    const CodePaths paths(profile, mpi, TeamStacks(profile), CodePaths::Functions::own);
    for (StackId stack = 0; stack < weights.size(); ++stack) {
        if (weights[stack] == 0) continue;
        const Path path = paths.path_of_stack(stack);
        const Path caller = paths.is_mpi_call(path) || paths.is_gpu_call(path) ? 0 : paths.caller_of(path);
        run.by_function_and_caller[std::string(paths.name_or_unknown(path))][paths.name(caller)] +=
            profile.amount(weights[stack]) / recorded;
    }
    return run;
}

Scaling compare_scaling(std::vector<ScaledRun> runs, bool weak) {
    std::ranges::stable_sort(runs, {}, &ScaledRun::ranks);
    const auto growth = [&](const ScaledRun& run) {
        return static_cast<double>(run.ranks) / static_cast<double>(runs.front().ranks);
    };
    for (ScaledRun& run : runs) {
        run.speedup = runs.front().elapsed / run.elapsed * (weak ? growth(run) : 1);
        run.efficiency = run.speedup / growth(run);
    }
    std::vector<ScalingLoss> functions = losses(runs.front(), runs.back(), weak ? 1 : 1 / growth(runs.back()));
    return {weak, std::move(runs), std::move(functions)};
}

}  // namespace mpisample::analysis
