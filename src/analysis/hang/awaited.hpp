#pragma once

// Works out which ranks a blocked rank waits for: its edges in the wait-for graph.
//
// Each of its pending operations has a sequence number, and a partner that also stands still has recorded its counters
// (see format/standstills.hpp). If the partner's counter has reached the number, it has posted its side. If it is
// lower, the partner has not, and cannot for as long as it stands still. Such an edge is *proven*.

#include <map>
#include <span>

#include "analysis/hang/hang.hpp"
#include "analysis/hang/snapshot.hpp"

namespace mpisample::analysis {

class AwaitedRanks {
public:
    /// `sets` is Hang::rank_sets, to which describe() appends.
    AwaitedRanks(const Profile& profile, std::span<const RankSnapshot> snapshots,
                 std::vector<std::vector<std::uint32_t>>& sets);

    /// Fills in whom and what a rank waits for. True if that is proven; false if the call could also end without any of
    /// those ranks.
    bool describe(std::size_t index, RankPosition& position);

private:
    using Event = format::mpi::Event;

    struct RankSet {
        std::size_t number = 0;
        bool is_whole = true;
    };

    /// Nothing if that rank's counts are not known.
    std::optional<std::uint64_t> count_of(std::int64_t rank, const format::mpi::CounterKey& key) const;

    /// Whether the operation's peer may still have to post its side.
    bool is_open(std::size_t index, const Event& event) const;
    bool is_in_another_collective(std::uint32_t member, const model::Standstill& waiter, const Event& event) const;
    RankSet members_of(format::mpi::CommunicatorId communicator);
    RankSet absent_members(const model::Standstill& waiter, const Event& event);
    std::size_t add_set(std::vector<std::uint32_t> ranks);

    const Profile& profile_;
    std::span<const RankSnapshot> snapshots_;
    std::vector<std::vector<std::uint32_t>>& sets_;
    std::map<format::mpi::CommunicatorId, std::pair<std::vector<std::uint32_t>, std::uint32_t>>
        members_;  ///< By communicator: the members that are known, and its size.
    std::map<std::tuple<format::mpi::CommunicatorId, std::uint64_t, format::mpi::Collective, std::string>, RankSet>
        known_sets_;
};

}  // namespace mpisample::analysis
