#include "analysis/waiting/who_waits.hpp"

#include <algorithm>

#include "base/pair_table.hpp"

namespace mpisample::analysis {

std::vector<DirectWait> direct_waits(const Replay& replay) {
    using Kind = DirectWait::Kind;
    std::vector<DirectWait> waits;
    base::PairTable rows;
    for (TurnId id = 0; id < replay.turns.size(); ++id) {
        const Turn& turn = replay.turns[id];
        if (turn.cause == no_turn || replay.counted_wait_ns(id) <= 0) continue;
        const Kind kind = turn.has(Turn::ends_mpi)     ? Kind::finalize
                          : turn.has(Turn::collective) ? Kind::collectives
                          : turn.has(Turn::takes_any)  ? Kind::any_source
                                                       : Kind::messages;
        const std::uint32_t awaited = kind != Kind::any_source ? replay.lane_of(turn.cause).rank : 0;
        const std::uint32_t row = rows.add({static_cast<std::uint64_t>(kind), awaited});
        if (row == waits.size()) waits.push_back({kind, {}, awaited});
        waits[row].seconds += replay.counted_wait_ns(id) * 1e-9;
        std::vector<std::uint32_t>& waiters = waits[row].waiters;
        if (waiters.empty() || waiters.back() != replay.lane_of(id).rank) waiters.push_back(replay.lane_of(id).rank);
    }
    std::ranges::stable_sort(waits, std::greater<>{}, &DirectWait::seconds);
    return waits;
}

}  // namespace mpisample::analysis
