#pragma once

// What a run costs beside its split of time: files, memory, counters, libraries, placement and efficiency.

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "analysis/costs/efficiency.hpp"
#include "analysis/costs/memory.hpp"
#include "analysis/costs/placement.hpp"

namespace mpisample::analysis {

/// A value at a time on the run's clock.
using Series = std::vector<std::pair<std::int64_t, std::uint64_t>>;

/// The values of one MPI_T variable on one rank.
struct MpiVariable {
    std::string name;
    double largest = 0, last = 0;
    std::int64_t largest_at_ns = 0;
};

/// A file of an older version has none of the optional parts.
struct RankCosts {
    std::optional<std::uint64_t> read_bytes, written_bytes, openmp_regions;
    Series read, written, resident;  ///< At most a few dozen values each.
    std::optional<RankMemory> memory;
    std::vector<std::optional<std::uint64_t>> counters;  ///< One for each of Costs::counter_names.
    bool counters_scaled = false;
    std::vector<MpiVariable> variables;
    RankPlacement placement;
    RankWork work;
};

struct FileCost {
    std::string path;  ///< Empty where it is not known.
    std::uint64_t weight = 0;
};

/// The time in a module's own code, with the system calls that it makes.
struct LibraryCost {
    std::string name;
    bool is_program = false, is_runtime = false;  ///< MPI counts as a runtime.
    std::uint64_t weight = 0;
    std::uint64_t unnamed = 0;        ///< Part of `weight`: outside MPI, in functions without a name.
    std::string named_caller;         ///< The nearest named caller of the largest part of `unnamed`, or empty.
    bool is_of_distribution = false;  ///< It lies where the distribution's packages do.
};

struct FunctionCounters {
    std::string name;
    std::vector<std::uint64_t> counts;  ///< One for each of Costs::counter_names.
};

/// Lists have their largest entry first.
struct Costs {
    std::vector<RankCosts> ranks;  ///< One for each of Profile::ranks.
    std::vector<FileCost> files;
    std::vector<LibraryCost> libraries;
    std::vector<std::string> counter_names;
    std::vector<FunctionCounters> counters;

    // These judge one job, and are empty for a sum of runs.
    std::optional<Efficiency> efficiency;
    MemoryFindings memory;
    std::vector<Crowding> crowding;
};

std::vector<std::string> counter_names(const Profile& profile);

/// A counter's increases over all ranks, by stack and kind. It reads every rank.
std::vector<Count> counter_totals(const Profile& profile, const std::string& name);

/// Of the counts that --time and --threads ask for.
std::vector<LibraryCost> library_costs(const Profile& profile, const MpiStacks& mpi);

/// Sets Costs::efficiency, for a single run whose event is time. See efficiency_of().
void add_efficiency(Costs& costs, std::optional<double> saved_by_ideal_network);

/// Gathers the costs while the ranks are read for other purposes.
class CostTally {
public:
    CostTally(const Profile& profile, const MpiStacks& mpi);

    /// Once for each rank, on any thread.
    void add_rank(std::size_t index, model::RankReader& rank, std::span<const Count> counts, const RankTimes& times);

    /// `times` may by now have the replay's waiting. The efficiency is left to add_efficiency().
    Costs finish(std::span<const RankTimes> times) &&;

private:
    void add_counters(model::RankReader& rank, RankCosts& costs);

    const Profile& profile_;
    const MpiStacks& mpi_;
    WorkMeter work_;
    PlacementMeter placement_;
    Costs costs_;
    std::mutex mutex_;
    std::map<StackId, std::vector<std::uint64_t>> counters_;
};

}  // namespace mpisample::analysis
