#include <map>
#include <mutex>
#include <tuple>

#include "analysis/report/spreads.hpp"
#include "analysis/report/summary.hpp"
#include "symbols/spelling.hpp"

namespace mpisample::analysis {
namespace {

/// A difference between ranks counts from this part of a rank's time, and from this many samples.
constexpr std::uint64_t notable_part = 20;
constexpr std::uint64_t notable_samples = 30;

using BlameByStack = std::map<std::pair<StackId, SampleKind>, std::uint64_t>;

template <typename Measure>
std::uint64_t quartile(const std::vector<RankTimes>& ranks, bool upper, Measure measure) {
    std::vector<std::uint64_t> values(ranks.size());
    std::ranges::transform(ranks, values.begin(), measure);
    std::ranges::sort(values);
    const std::size_t from_end = (values.size() - 1) / 4;
    return values[upper ? values.size() - 1 - from_end : from_end];
}

/// A straggler waits at most half as long as ranks usually do, and spends the difference outside MPI.
class StragglerTest {
public:
    explicit StragglerTest(const std::vector<RankTimes>& ranks)
        : shortest_finalize_(std::ranges::min(ranks, {}, &RankTimes::finalizing).finalizing),
          usual_wait_(quartile(ranks, true, [this](const RankTimes& rank) { return waiting(rank); })),
          usual_work_(quartile(ranks, false, work)),
          notable_(std::max(notable_samples, quartile(ranks, true, working_life) / notable_part)) {}

    bool looks_late(const RankTimes& rank) const {
        return 2 * waiting(rank) <= usual_wait_ && waiting(rank) + notable_ <= usual_wait_ &&
               work(rank) >= usual_work_ + std::max(notable_, (usual_wait_ - waiting(rank)) / 2);
    }

    /// Where most ranks are late, each has only a small part of the blame.
    bool made_others_wait(std::uint64_t caused, std::size_t suspects) const { return caused * suspects >= notable_; }

private:
    /// MPI_Finalize takes every rank some time. What it takes beyond that is waiting for the last rank.
    std::uint64_t waiting(const RankTimes& rank) const {
        return rank.states.of(State::mpi_wait) + rank.finalizing - shortest_finalize_;
    }

    static std::uint64_t work(const RankTimes& rank) { return rank.states.total() - rank.states.in_mpi(); }
    static std::uint64_t working_life(const RankTimes& rank) { return rank.states.total() - rank.start_and_end; }

    std::uint64_t shortest_finalize_, usual_wait_, usual_work_, notable_;
};

/// A blamed stack in the program's own terms: its functions, outermost first, and last the MPI call if it is in one.
struct BlamedPath {
    std::vector<std::string_view> functions;
    bool blocked = false;
    std::uint64_t weight = 0;

    BlamedCode code_at(std::size_t depth) const {
        return {std::string(functions[depth]), std::string(depth > 0 ? functions[depth - 1] : ""), blocked, weight};
    }
};

std::vector<BlamedPath> blamed_paths(const Profile& profile, const MpiStacks& mpi, const BlameByStack& blame) {
    std::vector<bool> runtime = runtime_frames(profile);
    for (FrameId frame = 0; frame < runtime.size(); ++frame) {
        if (symbols::is_in_standard_library(profile.frames[frame].name)) runtime[frame] = true;
    }
    std::vector<BlamedPath> paths;
    for (const auto& [key, weight] : blame) {
        const auto [stack, kind] = key;
        BlamedPath path{{}, kind == SampleKind::blocked, weight};
        const StackId outside = mpi.in_mpi(stack) ? profile.stacks[mpi.entry(stack)].caller : stack;
        for (const FrameId frame : profile.frames_of(outside)) {
            if (!runtime[frame]) path.functions.emplace_back(profile.frames[frame].name);
        }
        if (mpi.in_mpi(stack)) path.functions.emplace_back(mpi.call(stack));
        if (!path.functions.empty()) paths.push_back(std::move(path));
    }
    return paths;
}

std::vector<BlamedCode> innermost_code(const std::vector<BlamedPath>& paths) {
    std::map<std::tuple<std::string, std::string, bool>, std::uint64_t> weights;
    for (const BlamedPath& path : paths) {
        const BlamedCode code = path.code_at(path.functions.size() - 1);
        weights[{code.function, code.caller, code.blocked}] += code.weight;
    }
    std::vector<BlamedCode> code;
    code.reserve(weights.size());
    for (const auto& [key, weight] : weights) {
        code.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key), weight});
    }
    sort_largest_first(code, &BlamedCode::weight);
    return code;
}

std::uint64_t weight_of_paths(const std::vector<BlamedPath>& paths, bool only_blocked = false) {
    std::uint64_t weight = 0;
    for (const BlamedPath& path : paths) weight += path.blocked || !only_blocked ? path.weight : 0;
    return weight;
}

/// Follows the heaviest callee while it holds two fifths of the blame. Where that ends at main, it takes the heaviest
/// leaf.
BlamedCode find_culprit(const std::vector<BlamedPath>& all) {
    if (all.empty()) return {};
    const std::uint64_t total = weight_of_paths(all);
    std::vector<BlamedPath> paths = all;
    std::size_t depth = 0;
    for (;; ++depth) {
        std::map<std::string_view, std::uint64_t> callees;
        for (const BlamedPath& path : paths) {
            if (depth < path.functions.size()) callees[path.functions[depth]] += path.weight;
        }
        const auto most = std::ranges::max_element(callees, {}, [](const auto& entry) { return entry.second; });
        if (most == callees.end() || 5 * most->second < 2 * total) break;
        std::erase_if(paths, [&](const BlamedPath& path) {
            return depth >= path.functions.size() || path.functions[depth] != most->first;
        });
    }
    BlamedCode culprit = depth > 1 ? paths.front().code_at(depth - 1) : BlamedCode{};
    for (const auto* outer : {"", "_start", "main", "MAIN__"}) {
        if (culprit.function == outer) return innermost_code(all).front();
    }
    const std::uint64_t blocked = weight_of_paths(paths, true), running = weight_of_paths(paths) - blocked;
    culprit.blocked = blocked > running;
    culprit.weight = std::max(blocked, running);
    return culprit;
}

}  // namespace

bool can_blame(const Profile& profile) {
    return profile.ranks.size() > 1 && profile.run.header.event_is_time;
}

Lateness find_lateness(const Profile& profile, const MpiStacks& mpi, const std::vector<RankTimes>& ranks,
                       const Blame& blame) {
    const StragglerTest test(ranks);
    const auto suspects = std::ranges::count_if(ranks, [&](const RankTimes& rank) { return test.looks_late(rank); });
    Lateness lateness;
    lateness.caused.resize(ranks.size());
    lateness.unexplained = blame.unexplained();
    BlameByStack of_all, of_stragglers;
    std::mutex mutex;
    profile.for_each_rank("blaming", [&](std::size_t index, RankReader& rank, unsigned) {
        const std::vector<Count> counts = blame.counts(index, rank);
        for (const Count& count : counts) lateness.caused[index] += count.weight;
        const bool late = test.looks_late(ranks[index]) && test.made_others_wait(lateness.caused[index], suspects);
        const std::lock_guard lock(mutex);
        if (late) lateness.stragglers.push_back(index);
        for (const Count& count : counts) {
            of_all[{count.stack, count.kind}] += count.weight;
            if (late) of_stragglers[{count.stack, count.kind}] += count.weight;
        }
    });
    std::ranges::sort(lateness.stragglers);
    sort_largest_first(lateness.stragglers, [&](std::size_t index) { return lateness.caused[index]; });

    auto paths = blamed_paths(profile, mpi, of_all);
    lateness.code = innermost_code(paths);
    if (!lateness.stragglers.empty()) paths = blamed_paths(profile, mpi, of_stragglers);
    lateness.culprit = find_culprit(paths);
    lateness.culprit_out_of = weight_of_paths(paths);
    return lateness;
}

}  // namespace mpisample::analysis
