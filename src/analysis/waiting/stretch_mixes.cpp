#include "analysis/waiting/stretch_mixes.hpp"

#include <algorithm>
#include <unordered_map>

#include "format/turn_meter.hpp"

namespace mpisample::analysis {
namespace {

/// For each turn whose stretch kept a partner waiting, that partner's mix of the same class, or `absent` if it has
/// none. Null for all other turns.
std::vector<const Mix*> mixes_of_waiters(const Replay& replay, std::span<const std::unique_ptr<ClassMixes>> ranks,
                                         const Mix* absent) {
    constexpr TurnId most_turns = 16;
    std::vector<const Mix*> mixes(replay.turns.size());
    for (TurnId waiter = 0; waiter < replay.turns.size(); ++waiter) {
        const Turn& wait = replay.turns[waiter];
        if (wait.cause == no_turn || !ranks[replay.lane_of(wait.cause).rank]) continue;
        const ClassMixes* const partner = ranks[replay.lane_of(waiter).rank].get();
        const std::int64_t from_ns = replay.turns[wait.cause].start_ns - wait.wait_ns;
        const TurnId first = replay.segments[replay.turns[wait.cause].segment].first;
        for (TurnId id = wait.cause; id >= first && wait.cause - id < most_turns; --id) {
            const Turn& turn = replay.turns[id];
            // Stop if the wait overlaps under an eighth of the stretch. Lengths within one class vary by that much.
            if ((turn.start_ns - from_ns) * format::mpi::classes_in_doubling < replay.stretch_ns(id)) break;
            if (mixes[id] != nullptr && mixes[id] != absent) continue;
            const Mix* const mix = partner != nullptr ? partner->of_stretch(turn.turn_class, wait.end_ns, 1) : nullptr;
            mixes[id] = mix != nullptr ? mix : absent;
        }
    }
    return mixes;
}

/// Splits `whole` in two: a part that is distributed like `other` and makes up `share` of it, and the rest. Empty if
/// under half of that part can be found in `whole`, or if nothing would be left.
std::optional<std::pair<Mix, Mix>> take_out(const Mix& whole, const Mix& other, double share) {
    std::pair<Mix, Mix> halves;
    double taken = 0;
    for (const auto& [place, part] : whole.parts) {
        const float alike = std::min(part, static_cast<float>(share * other.share_at(place)));
        taken += alike;
        if (alike > 0) halves.first.parts.push_back({place, alike});
        if (alike < part) halves.second.parts.push_back({place, part - alike});
    }
    if (2 * taken < share || halves.second.parts.empty()) return std::nullopt;
    for (const auto& [half, size] : {std::pair(&halves.first, taken), std::pair(&halves.second, 1 - taken)}) {
        half->periods = size * whole.periods;
        half->samples = size * whole.samples;
        for (Mix::Part& part : half->parts) part.share /= static_cast<float>(size);
    }
    return halves;
}

}  // namespace

StretchMixes::StretchMixes(const Replay& replay, std::span<const std::unique_ptr<ClassMixes>> ranks)
    : replay_(replay), by_turn_(replay.turns.size()) {
    const Mix absent;
    const std::vector<const Mix*> partners = mixes_of_waiters(replay, ranks, &absent);
    for (const Lane& lane : replay.lanes) {
        if (!ranks[lane.rank]) continue;
        for (TurnId id = lane.first + 1; id < lane.end; ++id) {
            const Turn& turn = replay.turns[id];
            if (!turn.has(Turn::gap)) by_turn_[id] = ranks[lane.rank]->of_stretch(turn.turn_class, turn.end_ns);
        }
        split_classes(lane, partners);
    }
}

void StretchMixes::split_classes(const Lane& lane, const std::vector<const Mix*>& partners) {
    struct Class {
        double all = 0, on_time = 0;  ///< Weighted numbers of turns: all, and those that kept nobody waiting.
        const Mix* partner = nullptr;
        const Mix *on_time_mix = nullptr, *late_mix = nullptr;
    };
    std::unordered_map<const Mix*, Class> classes;
    for (TurnId id = lane.first + 1; id < lane.end; ++id) {
        if (by_turn_[id] == nullptr) continue;
        Class& own = classes[by_turn_[id]];
        own.all += replay_.turns[id].weight;
        if (partners[id] == nullptr) own.on_time += replay_.turns[id].weight;
        if (partners[id] != nullptr && partners[id]->samples > (own.partner != nullptr ? own.partner->samples : 0))
            own.partner = partners[id];
    }
    for (auto& [mix, own] : classes) {
        if (own.partner == nullptr || own.on_time <= 0 || own.on_time >= own.all || !differ(*mix, *own.partner))
            continue;
        auto halves = take_out(*mix, *own.partner, own.on_time / own.all);
        if (!halves) continue;
        own.on_time_mix = &halves_.emplace_back(std::move(halves->first));
        own.late_mix = &halves_.emplace_back(std::move(halves->second));
    }
    for (TurnId id = lane.first + 1; id < lane.end; ++id) {
        const auto own = classes.find(by_turn_[id]);
        if (own != classes.end() && own->second.late_mix != nullptr)
            by_turn_[id] = partners[id] != nullptr ? own->second.late_mix : own->second.on_time_mix;
    }
}

}  // namespace mpisample::analysis
