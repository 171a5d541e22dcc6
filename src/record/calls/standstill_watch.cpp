#include "record/calls/standstill_watch.hpp"

#include <algorithm>

namespace mpisample::record::calls {
namespace {

using Activity = format::Standstill::Activity;

constexpr double items_per_second = 10;
constexpr std::size_t usual_bytes_of_item = 16;

}  // namespace

format::Standstill StandstillWatch::read(ThreadCollector& thread, std::uint64_t now_ticks) const {
    const channel::shared::CallStatus& call_status = thread.call_status();
    format::Standstill still;
    still.thread = thread.thread();
    still.since_ticks = still.last_turn_ticks = call_status.last_turn_end.get();
    still.has_finalized = call_status.has_finalized != 0;
    still.activity = Activity::outside_mpi;
    const std::uint64_t call_start = call_status.call_start.get(), last_poll = call_status.last_poll_end.get();
    if (call_start != 0 && call_start >= still.last_turn_ticks) {
        still.activity = Activity::in_call;
        still.since_ticks = call_start;
    } else if (call_status.is_poll != 0 && last_poll > still.last_turn_ticks &&
               last_poll + ticks_per_second_ / 2 > now_ticks) {
        still.activity = Activity::polling;
    }
    if (still.activity != Activity::outside_mpi) still.path = thread.path_of(call_status.node.get());
    still.takes_any = call_status.takes_any != 0;
    return still;
}

void StandstillWatch::poll(ThreadCollector& thread, std::uint64_t now_ticks) {
    if (allowance_ticks_ != 0 && now_ticks > allowance_ticks_) {
        allowance_ += items_per_second * static_cast<double>(now_ticks - allowance_ticks_) /
                      static_cast<double>(ticks_per_second_);
    }
    allowance_ticks_ = now_ticks;

    format::Standstill still = read(thread, now_ticks);
    const std::uint64_t since_ticks = still.last_turn_ticks != 0 ? still.last_turn_ticks : still.since_ticks;
    if (since_ticks + ticks_per_second_ / 2 > now_ticks) still.activity = Activity::moved_on;
    if (since_ticks == 0) return;
    // A thread always gets a first record, from which a reader knows that a standstill would have been recorded.
    const auto [known, is_first] = written_.try_emplace(still.thread);
    const format::Standstill& before = known->second;
    const bool is_known = !is_first && still.activity == before.activity &&
                          (still.activity == Activity::moved_on ||
                           (still.since_ticks == before.since_ticks && (before.has_counts || allowance_ < 0)));
    if (!is_known) write(std::move(still), thread.call_status(), false);
}

void StandstillWatch::poll_last(ThreadCollector& thread, std::uint64_t now_ticks) {
    format::Standstill still = read(thread, now_ticks);
    if (still.has_finalized || still.since_ticks == 0) still.activity = Activity::moved_on;
    if (still.since_ticks != 0) write(std::move(still), thread.call_status(), true);
    written_.erase(thread.thread());
}

/// While the allowance is negative, the record is written without its lists, and again later when it can have them.
void StandstillWatch::write(format::Standstill still, const channel::shared::CallStatus& call_status, bool is_last) {
    if (still.activity != Activity::moved_on && (allowance_ >= 0 || is_last)) {
        const std::uint32_t count = still.activity != Activity::outside_mpi ? call_status.pending_count.get() : 0;
        still.pending.assign(call_status.pending,
                             call_status.pending + std::min(count, channel::shared::CallStatus::most_pending));
        still.has_more_pending = count > still.pending.size();
        // The thread may have moved on while it was read.
        if (call_status.last_turn_end.get() != still.last_turn_ticks) return;
        still.has_counts = add_counts(still);
    }
    format::add_standstill(log_.writer(), still);
    const std::size_t items = still.pending.size() + still.counts.size();
    allowance_ -= static_cast<double>(items);
    log_.spend(usual_bytes_of_item * (items + 2));
    // If the counts are missing for another reason than the allowance, a later try would not get them either.
    const bool is_whole = still.has_counts || allowance_ + static_cast<double>(items) >= 0;
    written_[still.thread] = {.activity = still.activity, .since_ticks = still.since_ticks, .has_counts = is_whole};
}

bool StandstillWatch::add_counts(format::Standstill& still) {
    if (!counters_) counters_ = channel_.map(channel::counters_part(channel_.slot_count()));
    if (!counters_) return false;
    const auto& counters = *reinterpret_cast<const channel::shared::Counters*>(counters_.bytes().data());
    const std::uint32_t used = std::min(counters.used.load(), channel::shared::Counters::capacity);
    if (counters.is_incomplete || used == 0) return false;
    written_counts_.resize(used);
    for (std::uint32_t place = 0; place < used; ++place) {
        const std::pair now(counters.entries[place].key, counters.entries[place].count.get());
        if (std::exchange(written_counts_[place], now) != now) still.counts.push_back(now);
    }
    return true;
}

}  // namespace mpisample::record::calls
