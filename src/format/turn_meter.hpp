#pragma once

// Measures a thread's turns, and says which to keep. Times are passed in, so that a simulator can make them up.

#include <bit>
#include <cstdint>

#include "base/duty_cycle.hpp"
#include "format/mpi_events.hpp"

namespace mpisample::format::mpi {

/// Stands for a call site in all ranks of a run. The address is the one in the site's file. It is never 0.
constexpr std::uint32_t site_key(std::uint64_t address) {
    return static_cast<std::uint32_t>(address * 0x9e3779b97f4a7c15 >> 48) % 0xffff + 1;
}

constexpr std::uint32_t classes_in_doubling = 8;

/// Turns of one class end at the same site, and their stretches last about as long. They are taken to run the same
/// code, so samples of the turns that were not kept describe those that were.
constexpr std::uint32_t turn_class(std::uint32_t site, std::uint64_t stretch_ticks) {
    const auto doublings = static_cast<std::uint32_t>(std::bit_width(stretch_ticks / (2 * classes_in_doubling)));
    return site << 9 | (classes_in_doubling * doublings + static_cast<std::uint32_t>(stretch_ticks >> doublings));
}

constexpr std::uint32_t site_of_class(std::uint32_t turn_class) {
    return turn_class >> 9;
}

class TurnMeter {
public:
    constexpr TurnMeter() = default;
    constexpr TurnMeter(int level, std::uint64_t ticks_per_ms)
        : cycle_(level, ticks_per_ms), longest_spin_(ticks_per_ms / 500) {}

    /// For a call that has found nothing. The time between polls counts as polling where it is too short to hold
    /// work, and where a loop that only spins has lost its CPU.
    void note_poll(std::uint64_t start, std::uint64_t end) {
        constexpr std::uint64_t polls_of_a_spin = 256;
        const std::uint64_t pause = start - std::min(start, last_poll_end_);
        const bool is_tight = polls_ > 0 && pause < longest_spin_;
        if (polls_++ == 0) first_poll_ = start;
        polled_ += end - start + (is_tight || tight_polls_ >= polls_of_a_spin ? pause : 0);
        tight_polls_ = is_tight ? tight_polls_ + 1 : 0;
        last_poll_end_ = end;
    }

    /// In this turn.
    std::uint64_t polls() const { return polls_; }

    /// `last_use` is the channel's, and is moved to this turn.
    void note_number(std::uint64_t number, std::uint64_t& last_use) {
        cycle_.note_number(number, std::exchange(last_use, last_end_));
    }

    /// Calls have passed that were not even timed.
    void note_pause() {
        flags_ |= Turn::follows_gap | Turn::follows_pause;
        last_end_ = 0;
    }

    /// Ends a turn with a call from `start` to `end`. True if it is kept, and then `turn` describes it.
    template <typename WallClock>
    bool finish(std::uint64_t start, std::uint64_t end, bool must_keep, WallClock wall_ns, Turn& turn) {
        stretch_ = last_end_ != 0 ? start - std::min(start, last_end_) : 0;
        const std::uint64_t polled = std::min(polled_, stretch_), length = stretch_ + (end - start);
        const base::DutyCycle::Choice choice = cycle_.choose(end, length, wall_ns);
        const bool is_kept = must_keep || choice != base::DutyCycle::Choice::skip;
        if (is_kept) {
            if (choice == base::DutyCycle::Choice::window) flags_ |= Turn::in_window;
            if (polls_ > 0) flags_ |= Turn::has_polls;
            turn = {
                flags_, ++kept_, stretch_, skipped_, longest_skipped_, polled, start - std::min(start, first_poll_)};
            flags_ = 0;
            skipped_ = longest_skipped_ = 0;
        } else {
            flags_ |= Turn::follows_gap;
            skipped_ += polled + (end - start);
            longest_skipped_ = std::max(longest_skipped_, length);
        }
        last_end_ = end;
        polls_ = tight_polls_ = polled_ = 0;
        return is_kept;
    }

    /// That of the turn that has just ended.
    std::uint64_t last_stretch() const { return stretch_; }

private:
    base::DutyCycle cycle_;
    std::uint64_t longest_spin_ = 0;
    std::uint64_t last_end_ = 0, stretch_ = 0;
    std::uint64_t polls_ = 0, tight_polls_ = 0, polled_ = 0, first_poll_ = 0, last_poll_end_ = 0;
    std::uint64_t kept_ = 0, skipped_ = 0, longest_skipped_ = 0;
    std::uint8_t flags_ = 0;
};

}  // namespace mpisample::format::mpi
