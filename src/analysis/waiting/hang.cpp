#include "analysis/waiting/hang.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/mpi_state/rank_times.hpp"
#include "analysis/waiting/partners.hpp"
#include "base/clock.hpp"
#include "base/error.hpp"
#include "format/partners.hpp"

namespace mpisample::analysis {
namespace {

constexpr std::int64_t shortest_hang_ns = base::ns_per_second;

/// A loop that polls leaves MPI again and again, and so does a rank that is being killed.
constexpr std::int64_t longest_absence_ns = 200 * base::ns_per_ms;

/// One call, or one loop of polls that find nothing.
struct Stay {
    StackId stack = root_stack;
    std::vector<format::ContextField> context;
    std::int64_t from_ns = 0, to_ns = 0;
    std::int64_t absent_ns = 0;  ///< Seen outside MPI since then.
};

struct LastSight {
    Stay stay;  ///< The last one in MPI.
    StackId outside = root_stack;
    std::int64_t end_ns = 0;
    std::int64_t longest_before_ns = 0;                 ///< Of its earlier stays.
    std::map<std::uint32_t, std::int64_t> collectives;  ///< The last one that it began, by communicator.
    Partners partners;
    std::optional<std::uint32_t> group;

    bool is_in_mpi() const { return stay.stack != root_stack && stay.absent_ns <= longest_absence_ns; }
};

bool continues(const Stay& stay, const TimedCount& sample, const MpiStacks& mpi) {
    if (stay.stack == root_stack || stay.absent_ns > longest_absence_ns) return false;
    // A loop may poll several things in turn. Its turn changes once it has found one.
    if (!stay.context.empty() && !sample.context.empty()) {
        if (std::ranges::equal(stay.context, sample.context)) return true;
        const auto polls = [](std::int64_t value) {
            const std::string_view name = format::partners::call_name(value);
            return name.starts_with("MPI_Test") || (name.starts_with("MPI_I") && name.ends_with("probe"));
        };
        const std::int64_t before = stay.context.front().value, now = sample.context.front().value;
        return polls(before) && polls(now) && format::partners::turn_in(before) == format::partners::turn_in(now);
    }
    return mpi.call(stay.stack) == mpi.call(sample.stack);
}

LastSight last_sight(const Profile& profile, model::RankReader& rank, const MpiStacks& mpi, RankGroups& groups,
                     std::int64_t cutoff_ns) {
    const RankTimes times = measure_rank(mpi, rank.counts());
    LastSight sight;
    rank.read_timeline([&](std::span<const TimedCount> samples) {
        for (TimedCount sample : samples) {
            if (sample.begin_ns >= cutoff_ns) continue;
            sample.end_ns = std::min(sample.end_ns, cutoff_ns);
            if (!times.follows(sample) || mpi.state(sample) == State::unknown) continue;
            sight.end_ns = std::max(sight.end_ns, sample.end_ns);
            Stay& stay = sight.stay;
            if (sample.end_ns <= stay.from_ns) continue;  // System time can be written long after it has passed.
            if (!mpi.in_mpi(sample.stack)) {
                // A sleep that was not seen has only the program's frame, and may as well be in MPI.
                if (profile.stacks[sample.stack].caller == root_stack) continue;
                sight.outside = sample.stack;
                stay.absent_ns += sample.end_ns - sample.begin_ns;
                // Without partners, nothing else tells one call from the next.
                if (stay.context.empty()) stay.from_ns = stay.to_ns;
                continue;
            }
            if (!continues(stay, sample, mpi)) {
                if (communicates(mpi.role(stay.stack)))
                    sight.longest_before_ns = std::max(sight.longest_before_ns, stay.to_ns - stay.from_ns);
                stay.context.clear();
                stay.from_ns = sample.begin_ns;
            }
            stay.absent_ns = 0;
            stay.to_ns = std::max(stay.to_ns, sample.end_ns);
            if (!stay.context.empty()) continue;
            stay.stack = sample.stack;
            stay.context.assign(sample.context.begin(), sample.context.end());
            sight.partners.read(sample.context);
            if (sight.partners.communicator)
                sight.collectives[static_cast<std::uint32_t>(*sight.partners.communicator)] = sight.partners.collective;
        }
    });
    const auto communicator = sight.partners.in_collective ? sight.partners.communicator : sight.partners.any_source_in;
    if (!communicator) return sight;
    const auto ours = groups.read(rank.file());
    if (const auto found = ours.find(format::partners::group_in(*communicator)); found != ours.end())
        sight.group = found->second;
    return sight;
}

class HangSearch {
public:
    HangSearch(const Profile& profile, const MpiStacks& mpi)
        : profile_(profile),
          mpi_(mpi),
          runtime_(runtime_frames(profile)),
          groups_(profile),
          sights_(profile.ranks.size()) {
        hang_.freshness = find_freshness(profile);
        profile.for_each_rank("finding where ranks stand", [&](std::size_t index, model::RankReader& rank, unsigned) {
            sights_[index] = last_sight(profile, rank, mpi, groups_, hang_.freshness.cutoff_ns());
        });
        hang_.rank_sets.emplace_back();
        for (std::size_t index = 0; index < sights_.size(); ++index) hang_.stands.push_back(stand_of(index));
        for (const auto& ranks : hang_.rank_sets) {
            auto& indices = recorded_.emplace_back();
            for (const std::uint32_t rank : ranks) {
                if (const auto index = groups_.index_of_rank(rank)) indices.push_back(*index);
            }
        }
    }

    Hang conclude() && {
        free_ranks_behind_progress();
        find_roots();
        find_cycle(true);
        if (hang_.cycle.empty() && hang_.roots.empty()) find_cycle(false);
        // Behind a rank that computes, a wait is a hang only if it is far longer than any before.
        const auto computes = [&](std::size_t root) {
            return !hang_.stands[root].has_ended && hang_.stands[root].call.empty();
        };
        const bool may_go_on = hang_.cycle.empty() && std::ranges::any_of(hang_.roots, computes);
        const bool all_stand =
            std::ranges::all_of(hang_.stands, [](const Stand& s) { return s.is_stuck || s.has_ended; });
        for (std::size_t index = 0; index < sights_.size(); ++index) {
            const Stand& stand = hang_.stands[index];
            if (!stand.is_stuck || (recorded_[stand.waits_for].empty() && !all_stand)) continue;
            if (may_go_on && sights_[index].end_ns - stand.since_ns < 2 * sights_[index].longest_before_ns) continue;
            hang_.hung = true;
            hang_.since_ns = std::max(hang_.since_ns, stand.since_ns);
        }
        return std::move(hang_);
    }

private:
    std::string own_function(StackId stack) const {
        if (mpi_.in_mpi(stack)) stack = profile_.stacks[mpi_.entry(stack)].caller;
        while (stack != root_stack && runtime_[profile_.stacks[stack].frame]) stack = profile_.stacks[stack].caller;
        return stack == root_stack ? "" : profile_.frames[profile_.stacks[stack].frame].name;
    }

    bool has_arrived(std::uint32_t rank, const Partners& wanted) const {
        const auto index = groups_.index_of_rank(rank);
        if (!index || !wanted.communicator) return false;
        const LastSight& sight = sights_[*index];
        const auto begun = sight.collectives.find(static_cast<std::uint32_t>(*wanted.communicator));
        if (begun == sight.collectives.end() || begun->second < wanted.collective) return false;
        const auto is_collective = [](std::string_view call) {
            return !call.starts_with("MPI_Wait") && !call.starts_with("MPI_Test");
        };
        const Partners& own = sight.partners;
        const bool is_in_same_place = own.in_collective && own.collective == wanted.collective &&
                                      static_cast<std::uint32_t>(own.communicator.value_or(0)) == begun->first;
        return !is_in_same_place || own.call == wanted.call ||
               is_collective(own.call) + is_collective(wanted.call) == 0;
    }

    std::size_t set_of_group(std::uint32_t group, const Partners& partners) {
        const auto key = partners.in_collective
                             ? std::tuple(group, static_cast<std::uint32_t>(partners.communicator.value_or(0)),
                                          partners.collective, partners.call)
                             : std::tuple(group, 0U, std::int64_t{0}, std::string_view());
        const auto [place, is_new] = sets_.try_emplace(key, hang_.rank_sets.size());
        if (!is_new) return place->second;
        std::vector<std::uint32_t>& members = hang_.rank_sets.emplace_back(groups_.members(group));
        if (partners.in_collective)
            std::erase_if(members, [&](std::uint32_t rank) { return has_arrived(rank, partners); });
        return place->second;
    }

    Stand stand_of(std::size_t index) {
        const LastSight& sight = sights_[index];
        const model::Rank& rank = profile_.ranks[index];
        Stand stand;
        stand.has_ended =
            has_ended_well(rank) && rank.end_ns <= std::min(profile_.selection.to_ns, hang_.freshness.cutoff_ns());
        stand.is_unknown = hang_.freshness.is_overdue[index];
        stand.since_ns = stand.is_unknown ? rank.end_ns : std::max(sight.stay.to_ns, std::int64_t{0});
        if (stand.has_ended || stand.is_unknown) return stand;
        stand.function = own_function(sight.is_in_mpi() ? sight.stay.stack : sight.outside);
        if (!sight.is_in_mpi()) return stand;

        const Partners& partners = sight.partners;
        stand.call = partners.call.empty() ? mpi_.call(sight.stay.stack) : partners.call;
        stand.since_ns = sight.stay.from_ns;
        stand.is_stuck = sight.end_ns - stand.since_ns >= shortest_hang_ns;
        stand.any_source = partners.any_source_in && !partners.in_collective;
        stand.is_exact = partners.in_collective || (partners.peers.size() == 1 && !partners.has_more);
        if (sight.group) stand.waits_for = set_of_group(*sight.group, partners);
        if (stand.any_source && partners.any_source_tag >= 0) stand.tag = partners.any_source_tag;
        if (partners.in_collective || stand.any_source || partners.peers.empty()) return stand;
        if (partners.peers.front().tag >= 0) stand.tag = partners.peers.front().tag;
        stand.waits_for = hang_.rank_sets.size();
        std::vector<std::uint32_t>& peers = hang_.rank_sets.emplace_back();
        for (const Partners::Peer& peer : partners.peers) peers.push_back(peer.rank);
        std::ranges::sort(peers);
        peers.erase(std::unique(peers.begin(), peers.end()), peers.end());
        return stand;
    }

    /// A wait may be long because its partner is busy with others.
    void free_ranks_behind_progress() {
        std::vector<std::vector<std::size_t>> sets_with(sights_.size()), waiters(recorded_.size());
        std::vector<std::size_t> moving;
        for (std::size_t set = 0; set < recorded_.size(); ++set) {
            for (const std::size_t index : recorded_[set]) sets_with[index].push_back(set);
        }
        for (std::size_t index = 0; index < sights_.size(); ++index) {
            const Stand& stand = hang_.stands[index];
            if (stand.is_stuck) waiters[stand.waits_for].push_back(index);
            if (!stand.has_ended && !stand.is_unknown && sights_[index].end_ns - stand.since_ns < shortest_hang_ns)
                moving.push_back(index);
        }
        for (std::size_t i = 0; i < moving.size(); ++i) {
            for (const std::size_t set : sets_with[moving[i]]) {
                for (const std::size_t index : std::exchange(waiters[set], {})) {
                    hang_.stands[index].is_stuck = false;
                    moving.push_back(index);
                }
            }
        }
    }

    void find_roots() {
        std::vector<bool> is_wanted(recorded_.size()), is_root(sights_.size());
        for (const Stand& stand : hang_.stands) {
            if (stand.is_stuck) is_wanted[stand.waits_for] = true;
        }
        for (std::size_t set = 0; set < recorded_.size(); ++set) {
            if (!is_wanted[set]) continue;
            for (const std::size_t index : recorded_[set])
                is_root[index] = recorded_[hang_.stands[index].waits_for].empty();
        }
        for (std::size_t index = 0; index < sights_.size(); ++index) {
            if (is_root[index]) hang_.roots.push_back(index);
        }
    }

    /// Depth first. Ranks that wait for the same set share its progress, so each member is tried once.
    void find_cycle(bool only_exact) {
        enum Mark : std::uint8_t { fresh, on_path, done };
        std::vector<Mark> marks(sights_.size());
        std::vector<std::size_t> tried(recorded_.size()), path;
        const auto enter = [&](std::size_t index) {
            const Stand& stand = hang_.stands[index];
            marks[index] = stand.is_stuck && !stand.any_source && (stand.is_exact || !only_exact) ? on_path : done;
            if (marks[index] == on_path) path.push_back(index);
        };
        for (std::size_t start = 0; start < sights_.size(); ++start) {
            if (marks[start] == fresh) enter(start);
            while (!path.empty()) {
                const std::size_t set = hang_.stands[path.back()].waits_for;
                if (tried[set] == recorded_[set].size()) {
                    marks[path.back()] = done;
                    path.pop_back();
                    continue;
                }
                const std::size_t next = recorded_[set][tried[set]];
                if (marks[next] == on_path) return hang_.cycle.assign(std::ranges::find(path, next), path.end());
                marks[next] == done ? void(++tried[set]) : enter(next);
            }
        }
    }

    const Profile& profile_;
    const MpiStacks& mpi_;
    std::vector<bool> runtime_;
    RankGroups groups_;
    std::vector<LastSight> sights_;
    std::map<std::tuple<std::uint32_t, std::uint32_t, std::int64_t, std::string_view>, std::size_t> sets_;
    std::vector<std::vector<std::size_t>> recorded_;  ///< Hang::rank_sets, as places in Profile::ranks.
    Hang hang_;
};

}  // namespace

bool has_ended_well(const model::Rank& rank) {
    return rank.ending && rank.ending->exit_code == 0;
}

Hang find_hang(const Profile& profile, const MpiStacks& mpi) {
    if (!profile.run.header.event_is_time)
        throw base::Error("finding a hang needs samples of time; record the job without --event");
    return HangSearch(profile, mpi).conclude();
}

}  // namespace mpisample::analysis
