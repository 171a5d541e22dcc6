#include "analysis/waiting/sampled_turns.hpp"

#include <algorithm>
#include <numeric>

#include "base/pair_table.hpp"

namespace mpisample::analysis {
namespace {

/// The first turn that the thread has kept from that time on, or null.
const model::RecordedTurn* kept_turn_from(const model::RankTurns& kept, std::uint64_t thread, std::int64_t time_ns) {
    const auto own = std::ranges::find(kept.threads, thread, &model::ThreadTurns::thread);
    if (own == kept.threads.end()) return nullptr;
    const auto turn = std::ranges::lower_bound(own->turns, time_ns, {}, &model::RecordedTurn::end_ns);
    return turn != own->turns.end() ? &*turn : nullptr;
}

}  // namespace

bool shows_code(const Count& count) {
    return count.principal && count.kind != SampleKind::preempted && count.kind != SampleKind::lost &&
           count.weight != 0;
}

SampledTurns::SampledTurns(const CodePaths& paths, model::RankReader& rank, const model::RankTurns& kept,
                           const RankTimes& times) {
    base::PairTable turns;  // By thread and number.
    std::vector<std::uint32_t> previous_classes;
    std::vector<bool> stands_for_rank;
    rank.read_timeline([&](std::span<const TimedCount> samples) {
        for (const TimedCount& sample : samples) {
            std::uint64_t turn = 0, previous_class = 0;
            for (const auto& [key, value] : sample.context) {
                if (key == format::ContextKey::turn) turn = static_cast<std::uint64_t>(value);
                if (key == format::ContextKey::previous_class) previous_class = static_cast<std::uint64_t>(value);
            }
            if (turn == 0 && !times.is_rank_thread(sample)) continue;
            const std::uint32_t number = turns.add({sample.thread, turn / 2});
            if (number == facts_.size()) {
                facts_.emplace_back();
                previous_classes.push_back(static_cast<std::uint32_t>(previous_class));
                stands_for_rank.push_back(times.is_rank_thread(sample));
            }
            facts_[number].begin_ns = std::min(facts_[number].begin_ns, sample.end_ns);
            facts_[number].end_ns = std::max(facts_[number].end_ns, sample.end_ns);
            if (shows_code(sample)) samples_.push_back({number, paths.place_of(sample), turn % 2 == 1, sample.weight});
        }
    });

    // A turn's class is known only once it ends, so the samples of the next sampled turn carry it. A thread's last
    // sampled turn has no next one. If it was long enough to matter, though, it was kept, and its record has the class.
    for (std::uint32_t number = 0; number < facts_.size(); ++number) {
        const auto [thread, turn] = turns[number];
        if (turn == 0) continue;
        Facts& facts = facts_[number];
        const std::int64_t middle_ns = std::midpoint(facts.begin_ns, facts.end_ns);
        const model::RecordedTurn* const from_then = kept_turn_from(kept, thread, middle_ns);
        const bool was_kept = from_then != nullptr && from_then->begin_ns <= middle_ns;
        const auto next = turns.find({thread, turn + 1});
        facts.turn_class = next ? previous_classes[*next] : was_kept ? from_then->turn_class : 0;
        if (!was_kept && next && stands_for_rank[number])
            facts.gap_end_ns = from_then != nullptr ? from_then->begin_ns : INT64_MAX;
    }
}

std::vector<SkippedSamples> SampledTurns::in_gaps() const {
    std::vector<SkippedSamples> all;
    base::PairTable places;
    for (const Sample& sample : samples_) {
        const Facts& turn = turn_of(sample);
        if (!turn.gap_end_ns) continue;
        const std::uint32_t place = places.add(
            {static_cast<std::uint64_t>(*turn.gap_end_ns), base::join_halves(turn.turn_class, sample.in_call ? 1 : 0)});
        if (place == all.size()) all.push_back({*turn.gap_end_ns, turn.turn_class, sample.in_call});
        all[place].periods += static_cast<float>(sample.weight);
        all[place].samples += static_cast<float>(sample.observations());
    }
    std::ranges::stable_sort(all, {}, &SkippedSamples::gap_end_ns);
    return all;
}

}  // namespace mpisample::analysis
