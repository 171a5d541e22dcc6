// Corrects the table of states to agree with the replay.
//
// The states first come from rules on function names (mpi_state/rules.hpp). Those count all polling as waiting, though
// a thread also polls while its data is in transit. The replay knows how long each MPI function really waited for a
// partner. So that much of the function's samples is moved to waiting. The rest is transfer, which the rules only
// subdivide, so MPI code without symbols needs no rule. For calls whose partners are not known, the rules still decide.

#include <cmath>
#include <map>

#include "analysis/waiting/replayed_run.hpp"

namespace mpisample::analysis {
namespace {

struct ReplayedCall {
    double judged = 0, waiting = 0;  ///< In periods.
};

/// Moves weight between the states of one MPI function, or of the time outside MPI.
struct StateMover {
    RankTimes& times;
    std::uint32_t call;
    StateWeights& states;

    /// Moves up to `wanted` periods, and returns how many it could not move.
    double move(State from, State to, double wanted) const {
        const std::uint64_t all = states.of(from);
        const auto amount = std::min(all, static_cast<std::uint64_t>(std::llround(std::clamp(wanted, 0.0, 1e18))));
        if (amount == 0) return wanted;
        for (StateWeights* weights : {&states, &times.states}) weights->of(from) -= amount, weights->of(to) += amount;
        times.restated.push_back({call, from, to, static_cast<double>(amount) / static_cast<double>(all)});
        return wanted - static_cast<double>(amount);
    }
};

void restate_call(const StateMover& mover, double waiting, CallRole role) {
    const auto by_rules = static_cast<double>(mover.states.of(State::mpi_wait));
    mover.move(State::mpi_wait, role == CallRole::file ? State::io : State::mpi_transfer, by_rules - waiting);
    // If the rules found too little waiting, take it first from unclassified time and last from reductions, which are
    // surely work.
    double missing = waiting - by_rules;
    for (const State state : {State::mpi_other, State::io, State::mpi_transfer, State::mpi_match, State::mpi_reduce})
        missing = mover.move(state, State::mpi_wait, missing);
}

using ReplayedCalls = std::map<std::string_view, ReplayedCall>;

/// An MPI function that ends in a tail call is missing from the stacks, so its samples have no call name or a wrongly
/// guessed one. The replayed calls that no sample names are therefore pooled under `unnamed_call`, to be matched with
/// those samples.
void pool_unsampled_calls(const MpiStacks& mpi, const RankTimes& times, ReplayedCalls& replayed) {
    ReplayedCall pool;
    std::erase_if(replayed, [&](const auto& entry) {
        const auto names_it = [&](const auto& call) { return mpi.plain_name(call.first) == entry.first; };
        if (std::ranges::any_of(times.calls, names_it)) return false;
        pool = {pool.judged + entry.second.judged, pool.waiting + entry.second.waiting};
        return true;
    });
    replayed[unnamed_call] = pool;
}

void restate_rank(ReplayedCalls replayed, double polled_waiting, const MpiStacks& mpi, RankTimes& times) {
    pool_unsampled_calls(mpi, times, replayed);
    const auto name_of = [&](std::uint32_t call) {
        const bool is_wrong_guess = mpi.name_of_call(call).ends_with('?') && !replayed.contains(mpi.plain_name(call));
        return is_wrong_guess && communicates(mpi.role_of_call(call)) ? unnamed_call : mpi.plain_name(call);
    };
    const auto is_transfer = [&](std::uint32_t call) {
        return name_of(call) == unnamed_call || moves_data(name_of(call));
    };
    std::map<std::string_view, double> sampled;
    for (const auto& [call, states] : times.calls) sampled[name_of(call)] += static_cast<double>(states.total());
    // The windows may miss one function, but together they stand for all. So the share of time that the replay has
    // judged is taken over all functions that move data.
    double all_judged = 0, all_sampled = 1;
    for (const auto& [name, call] : replayed) {
        if (name == unnamed_call || moves_data(name)) all_judged += call.judged, all_sampled += sampled[name];
    }
    const StateWeights before = times.states;
    for (auto& [call, states] : times.calls) {
        const auto found = replayed.find(name_of(call));
        if (found == replayed.end() || found->second.judged <= 0 || states.total() == 0) continue;
        const auto [judged, waiting] = found->second;
        const double all = std::max(judged, sampled[found->first]);
        const double unjudged_waiting = (1 - judged / all) * static_cast<double>(states.of(State::mpi_wait));
        const StateWeights by_rules = states;
        const StateMover mover{times, call, states};
        restate_call(mover, waiting * static_cast<double>(states.total()) / sampled[found->first] + unjudged_waiting,
                     mpi.role_of_call(call));
        if (is_transfer(call))
            mover.move(State::mpi_other, State::mpi_transfer,
                       all_judged / all_sampled * static_cast<double>(states.of(State::mpi_other)));
        if (communicates(mpi.role_of_call(call))) continue;
        const std::uint64_t moved = by_rules.of(State::mpi_other) - states.of(State::mpi_other);
        times.start_and_end -= std::min(times.start_and_end, moved);
    }

    // Waiting that is still unassigned was spent between polls, where the samples are outside MPI.
    double missing = -static_cast<double>(times.states.of(State::mpi_wait));
    for (const auto& [name, call] : replayed) missing += call.waiting;
    missing = std::min(missing, polled_waiting);
    StateWeights outside = times.states;
    for (const State state : {State::blocked, State::compute})
        missing = StateMover{times, StateCorrection::outside_mpi, outside}.move(state, State::mpi_wait, missing);
    times.waiting_outside_mpi = times.states.in_mpi() - std::min(times.states.in_mpi(), before.in_mpi());
}

}  // namespace

void correct_waiting(const Replay& replay, const MpiStacks& mpi, double period_ns, std::span<RankTimes> ranks) {
    std::vector<ReplayedCall> by_number(replay.calls.size());
    for (const Lane& lane : replay.lanes) {
        if (!lane.stands_for_rank) continue;
        double polled_waiting = 0;
        for (TurnId id = lane.first + 1; id < lane.end; ++id) {
            const Turn& turn = replay.turns[id];
            if (turn.has(Turn::starts_mpi)) continue;
            const double waiting = turn.weight * static_cast<double>(turn.wait_ns) / period_ns;
            by_number[turn.call].judged += turn.weight * static_cast<double>(turn.call_ns()) / period_ns;
            by_number[turn.call].waiting += waiting;
            if (turn.has(Turn::polled)) polled_waiting += waiting;
        }
        ReplayedCalls replayed;
        for (std::size_t call = 0; call < by_number.size(); ++call) {
            if (by_number[call].judged > 0) replayed[replay.calls[call]] = std::exchange(by_number[call], {});
        }
        restate_rank(std::move(replayed), polled_waiting, mpi, ranks[lane.rank]);
    }
}

}  // namespace mpisample::analysis
