// Makes the table of states agree with the replay.
//
// The rules on names take a thread that polls for one that waits, though it also polls while its data is on the way.
// The replay knows how long each MPI function has waited for a partner. So that much of the function's samples becomes
// waiting, and the rules divide only the rest. They still decide for calls whose partners are not known.

#include <cmath>
#include <map>

#include "analysis/waiting/replayed_run.hpp"

namespace mpisample::analysis {
namespace {

struct ReplayedCall {
    double judged = 0, waiting = 0;  ///< In periods.
};

/// Gives what it has taken.
std::uint64_t move_weight(StateWeights& states, State from, State to, double wanted) {
    const auto amount = std::min(states.of(from), static_cast<std::uint64_t>(std::llround(std::max(0.0, wanted))));
    states.of(from) -= amount;
    states.of(to) += amount;
    return amount;
}

void restate_call(StateWeights& states, double waiting, CallRole role) {
    const auto by_rules = static_cast<double>(states.of(State::mpi_wait));
    move_weight(states, State::mpi_wait, role == CallRole::file ? State::io : State::mpi_transfer, by_rules - waiting);
    // What no rule knows goes first, and what was seen to reduce goes last.
    double missing = waiting - by_rules;
    for (const State state : {State::mpi_other, State::io, State::mpi_transfer, State::mpi_reduce})
        missing -= static_cast<double>(move_weight(states, state, State::mpi_wait, missing));
}

void restate_rank(const std::map<std::string_view, ReplayedCall>& replayed, double polled_waiting, const MpiStacks& mpi,
                  RankTimes& times) {
    std::map<std::string_view, double> sampled;
    for (const auto& [call, states] : times.calls) sampled[mpi.plain_name(call)] += static_cast<double>(states.total());
    const StateWeights before = times.states;
    for (auto& [call, states] : times.calls) {
        const auto found = replayed.find(mpi.plain_name(call));
        if (found == replayed.end() || found->second.judged <= 0 || states.total() == 0) continue;
        const auto [judged, waiting] = found->second;
        const double all = std::max(judged, sampled[found->first]);
        const double unjudged_waiting = (1 - judged / all) * static_cast<double>(states.of(State::mpi_wait));
        const StateWeights by_rules = states;
        restate_call(states, waiting * static_cast<double>(states.total()) / sampled[found->first] + unjudged_waiting,
                     mpi.role_of_call(call));
        for (std::size_t state = 0; state < state_count; ++state) times.states[state] += states[state] - by_rules[state];
        if (communicates(mpi.role_of_call(call))) continue;
        const std::uint64_t moved = by_rules.of(State::mpi_other) - states.of(State::mpi_other);
        times.start_and_end -= std::min(times.start_and_end, moved);
    }

    // The rest was spent between polls, where samples do not show MPI.
    double missing = -static_cast<double>(times.states.of(State::mpi_wait));
    for (const auto& [name, call] : replayed) missing += call.waiting;
    missing = std::min(missing, polled_waiting);
    for (const State state : {State::blocked, State::compute})
        missing -= static_cast<double>(move_weight(times.states, state, State::mpi_wait, missing));
    times.waiting_outside_mpi = times.states.in_mpi() - std::min(times.states.in_mpi(), before.in_mpi());
}

}  // namespace

void restate_waiting(const Replay& replay, const MpiStacks& mpi, double period_ns, std::span<RankTimes> ranks) {
    std::vector<ReplayedCall> by_number(replay.calls.size());
    for (const Lane& lane : replay.lanes) {
        if (!lane.is_principal) continue;
        double polled_waiting = 0;
        for (TurnId id = lane.first + 1; id < lane.end; ++id) {
            const Turn& turn = replay.turns[id];
            if (turn.has(Turn::starts_mpi)) continue;
            const double waiting = turn.weight * static_cast<double>(turn.wait_ns) / period_ns;
            by_number[turn.call].judged += turn.weight * static_cast<double>(turn.call_ns()) / period_ns;
            by_number[turn.call].waiting += waiting;
            if (turn.has(Turn::polled)) polled_waiting += waiting;
        }
        std::map<std::string_view, ReplayedCall> replayed;
        for (std::size_t call = 0; call < by_number.size(); ++call) {
            if (by_number[call].judged > 0) replayed[replay.calls[call]] = std::exchange(by_number[call], {});
        }
        restate_rank(replayed, polled_waiting, mpi, ranks[lane.rank]);
    }
}

}  // namespace mpisample::analysis
