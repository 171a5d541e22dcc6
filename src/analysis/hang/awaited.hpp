#pragma once

// Whom a rank that stands still waits for.
//
// Its pending operations have their numbers, and a partner that stands still has its counts. A partner whose count has
// reached the number has done its part. One whose count is lower has not, and cannot while it stands: that is a proven
// edge.

#include <map>
#include <span>

#include "analysis/hang/hang.hpp"
#include "analysis/hang/last_sight.hpp"

namespace mpisample::analysis {

/// The place of a world rank in Profile::ranks, if it is recorded and chosen.
std::optional<std::size_t> index_of_rank(const Profile& profile, std::int64_t rank);

class AwaitedRanks {
public:
    /// It appends to `sets`.
    AwaitedRanks(const Profile& profile, std::span<const LastSight> sights,
                 std::vector<std::vector<std::uint32_t>>& sets);

    /// Fills in whom and what a rank waits for. False if the call could also end without any of those ranks.
    bool describe(std::size_t index, Stand& stand);

private:
    using Event = format::mpi::Event;

    struct RankSet {
        std::size_t number = 0;
        bool is_whole = true;
    };

    /// Nothing if that rank's counts are not known.
    std::optional<std::uint64_t> count_of(std::int64_t rank, const format::mpi::CounterKey& key) const;

    /// Whether its peer may yet have to post the other side.
    bool is_open(std::size_t index, const Event& event) const;
    bool is_in_another_collective(std::uint32_t member, const model::Standstill& waiter, const Event& event) const;
    RankSet members_of(format::mpi::CommunicatorId communicator);
    RankSet absent_members(const model::Standstill& waiter, const Event& event);
    std::size_t add_set(std::vector<std::uint32_t> ranks);

    const Profile& profile_;
    std::span<const LastSight> sights_;
    std::vector<std::vector<std::uint32_t>>& sets_;
    std::map<format::mpi::CommunicatorId, std::pair<std::vector<std::uint32_t>, std::uint32_t>>
        members_;  ///< And size.
    std::map<std::tuple<format::mpi::CommunicatorId, std::uint64_t, std::string>, RankSet> known_sets_;
};

}  // namespace mpisample::analysis
