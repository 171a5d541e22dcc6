#include <map>
#include <mutex>
#include <tuple>

#include "analysis/mpi_state/python_stacks.hpp"
#include "analysis/report/spreads.hpp"
#include "analysis/report/summary.hpp"
#include "base/numbering.hpp"
#include "base/pair_table.hpp"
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

/// A straggler waits at most half as long as those that wait for it, and works for the difference.
class StragglerTest {
public:
    explicit StragglerTest(const std::vector<RankTimes>& ranks)
        : shortest_finalize_(std::ranges::min(ranks, {}, &RankTimes::finalizing).finalizing),
          usual_wait_(quartile(ranks, true, [this](const RankTimes& rank) { return waiting(rank); })),
          usual_work_(quartile(ranks, false, work)),
          notable_(std::max(notable_samples, quartile(ranks, true, working_life) / notable_part)) {}

    /// Without partners, several ranks that hardly wait may be another group, or the workers of an idle master.
    std::vector<bool> suspects(const std::vector<RankTimes>& ranks, const Blame& blame) const {
        std::vector<bool> found(ranks.size());
        const double worst = std::ranges::max(blame.delays(), {}, &Delay::caused).caused;
        for (std::size_t index = 0; index < ranks.size(); ++index) {
            const Delay& delay = blame.delays()[index];
            // Equal shares of a collective's copying often take unequal times, and then neither rank is late.
            const double theirs = moving(ranks[delay.waiter]);
            const double lead = delay.lead - std::clamp(moving(ranks[index]) - theirs, 0.0, theirs);
            found[index] = !blame.follows_partners()
                               ? looks_late(ranks[index])
                               : lead >= static_cast<double>(notable_) && 5 * delay.caused >= worst &&
                                     2 * blame.ranks()[index].waiting <= blame.ranks()[delay.waiter].waiting;
        }
        if (!blame.follows_partners() && std::count(found.begin(), found.end(), true) > 1)
            found.assign(found.size(), false);
        return found;
    }

    /// Where most ranks are late, each has only a small part of the blame.
    bool made_others_wait(std::uint64_t caused, std::size_t suspects) const { return caused * suspects >= notable_; }

private:
    bool looks_late(const RankTimes& rank) const {
        return 2 * waiting(rank) <= usual_wait_ && waiting(rank) + notable_ <= usual_wait_ &&
               work(rank) >= usual_work_ + std::max(notable_, (usual_wait_ - waiting(rank)) / 2);
    }

    /// MPI_Finalize takes every rank some time. What it takes beyond that is waiting for the last rank.
    std::uint64_t waiting(const RankTimes& rank) const {
        return rank.states.of(State::mpi_wait) + rank.finalizing - shortest_finalize_;
    }

    static double moving(const RankTimes& rank) { return static_cast<double>(rank.states.of(State::mpi_transfer)); }
    static std::uint64_t work(const RankTimes& rank) { return rank.states.total() - rank.states.in_mpi(); }
    static std::uint64_t working_life(const RankTimes& rank) { return rank.states.total() - rank.start_and_end; }

    std::uint64_t shortest_finalize_, usual_wait_, usual_work_, notable_;
};

/// The stacks in the program's own terms: its functions, and last the MPI call if there is one.
class OwnPaths {
public:
    OwnPaths(const Profile& profile, const MpiStacks& mpi) : path_of_(mpi.size()) {
        std::vector<bool> runtime = runtime_frames(profile);
        const PythonStacks python(profile);
        for (FrameId frame = 0; frame < runtime.size(); ++frame) {
            if (symbols::is_in_standard_library(profile.frames[frame].name)) runtime[frame] = true;
            if (python.is_native_code_of_packages(frame)) runtime[frame] = true;
            if (is_made_by_openmp(profile.frames[frame])) runtime[frame] = true;
        }
        paths_.add({~std::uint64_t{0}, names_.number("")});
        for (StackId stack = 1; stack < mpi.size(); ++stack) {
            const auto [caller, frame] = profile.stacks[stack];
            if (mpi.in_mpi(stack)) {
                path_of_[stack] = extend(profile.stacks[mpi.entry(stack)].caller, mpi.call(stack));
            } else {
                path_of_[stack] = runtime[frame] ? path_of_[caller] : extend(caller, profile.frames[frame].name);
            }
        }
    }

    std::vector<BlamedCode> innermost_code(const BlameByStack& blame) const {
        std::map<std::tuple<std::string_view, std::string_view, bool>, std::uint64_t> weights;
        for (const auto& [key, weight] : blame) {
            const Path path = path_of_[key.first];
            if (path != 0) weights[{name(path), name(caller_of(path)), key.second == SampleKind::blocked}] += weight;
        }
        std::vector<BlamedCode> code;
        for (const auto& [key, weight] : weights) {
            const auto [function, caller, blocked] = key;
            code.push_back({std::string(function), std::string(caller), blocked, weight});
        }
        sort_largest_first(code, &BlamedCode::weight);
        return code;
    }

    /// Follows the heaviest callee while it holds two fifths of the blame. Where that ends at main, it takes the
    /// heaviest leaf.
    BlamedCode find_culprit(const BlameByStack& blame) const {
        std::vector<std::uint64_t> all(paths_.size()), blocked(paths_.size());
        for (const auto& [key, weight] : blame) {
            if (path_of_[key.first] == 0) continue;
            all[path_of_[key.first]] += weight;
            if (key.second == SampleKind::blocked) blocked[path_of_[key.first]] += weight;
        }
        std::vector<Path> heaviest(paths_.size());
        for (Path path = paths_.size() - 1; path != 0; --path) {
            all[caller_of(path)] += all[path];
            blocked[caller_of(path)] += blocked[path];
            Path& best = heaviest[caller_of(path)];
            if (best == 0 || std::pair(all[path], name(best)) > std::pair(all[best], name(path))) best = path;
        }
        if (all[0] == 0) return {};
        Path path = 0;
        while (heaviest[path] != 0 && 5 * all[heaviest[path]] >= 2 * all[0]) path = heaviest[path];
        for (const auto* outer : {"", "_start", "main", "MAIN__"}) {
            if (name(path) == outer || caller_of(path) == 0) return innermost_code(blame).front();
        }
        const std::uint64_t running = all[path] - blocked[path];
        return {std::string(name(path)), std::string(name(caller_of(path))), blocked[path] > running,
                std::max(blocked[path], running)};
    }

private:
    using Path = std::uint32_t;  ///< 0 has no function.

    Path extend(StackId caller, std::string_view function) {
        return paths_.add({path_of_[caller], names_.number(function)});
    }
    Path caller_of(Path path) const { return static_cast<Path>(paths_[path].first); }
    std::string_view name(Path path) const { return names_.keys()[paths_[path].second]; }

    base::Numbering<std::string_view> names_;
    base::PairTable paths_;
    std::vector<Path> path_of_;  ///< By stack.
};

}  // namespace

Lateness find_lateness(const Profile& profile, const MpiStacks& mpi, const std::vector<RankTimes>& ranks,
                       const Blame& blame) {
    const StragglerTest test(ranks);
    const std::vector<bool> is_suspect = test.suspects(ranks, blame);
    const auto suspects = std::count(is_suspect.begin(), is_suspect.end(), true);
    Lateness lateness;
    lateness.caused.resize(ranks.size());
    lateness.unexplained = blame.unexplained();
    BlameByStack of_all, of_stragglers;
    std::mutex mutex;
    profile.for_each_rank("blaming", [&](std::size_t index, model::RankReader& rank, unsigned) {
        const std::vector<Count> counts = blame.counts(index, rank);
        for (const Count& count : counts) lateness.caused[index] += count.weight;
        const bool late = is_suspect[index] && test.made_others_wait(lateness.caused[index], suspects);
        const std::lock_guard lock(mutex);
        if (late) lateness.stragglers.push_back(index);
        for (const Count& count : counts) {
            of_all[{count.stack, count.kind}] += count.weight;
            if (late) of_stragglers[{count.stack, count.kind}] += count.weight;
        }
    });
    // A suspect's small part counts only if the others that are named make up the rest.
    std::uint64_t together = 0;
    for (const std::size_t index : lateness.stragglers) together += lateness.caused[index];
    if (!test.made_others_wait(together, 1)) lateness.stragglers.clear();
    std::ranges::sort(lateness.stragglers);
    sort_largest_first(lateness.stragglers, [&](std::size_t index) { return lateness.caused[index]; });

    const OwnPaths paths(profile, mpi);
    lateness.code = paths.innermost_code(of_all);
    lateness.culprit = paths.find_culprit(lateness.stragglers.empty() ? of_all : of_stragglers);
    for (const std::uint64_t caused : lateness.caused) lateness.blamed += caused;
    return lateness;
}

}  // namespace mpisample::analysis
