#pragma once

// Measures a thread's turns (see mpi_events.hpp) and decides which of them to keep. It reads no clock itself, so that
// the tests' simulator can run it on simulated time.
//
// It also defines the *class* of a turn. Turns of one class end at the same call site, and their stretches are about
// equally long. They are assumed to run the same code, so the samples of all turns of a class, kept or not, describe
// each of them. That is how the analysis knows the code of turns that are far shorter than a sampling period.

#include <bit>
#include <cstdint>

#include "base/duty_cycle.hpp"
#include "format/mpi_events.hpp"

namespace mpisample::format::mpi {

/// A 16-bit hash of a call site, never 0. `address` is relative to the site's ELF file, so all ranks get the same key.
constexpr std::uint32_t site_key(std::uint64_t address) {
    return static_cast<std::uint32_t>(address * 0x9e3779b97f4a7c15 >> 48) % 0xffff + 1;
}

constexpr std::uint32_t classes_in_doubling = 8;

/// class = site * 512 + the stretch's length on a logarithmic scale, with `classes_in_doubling` steps to a doubling.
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

    /// Notes a poll, such as MPI_Test, that has found nothing. The time since the previous poll also counts as polling
    /// in two cases: if it is too short to hold any work, or if it follows many such short pauses, which means that a
    /// spin loop was descheduled.
    void note_poll(std::uint64_t start, std::uint64_t end) {
        constexpr std::uint64_t polls_of_a_spin = 256;
        const std::uint64_t pause = start - std::min(start, last_poll_end_);
        const bool is_tight = polls_ > 0 && pause < longest_spin_;
        if (polls_++ == 0) first_poll_ = start;
        polled_ += end - start + (is_tight || tight_polls_ >= polls_of_a_spin ? pause : 0);
        tight_polls_ = is_tight ? tight_polls_ + 1 : 0;
        last_poll_end_ = end;
    }

    /// The number of polls so far in the current turn.
    std::uint64_t polls() const { return polls_; }

    /// Notes the sequence number of an operation that this turn posts. `last_use` is when its channel (a communicator's
    /// collectives, or one peer and tag) was last used, and is updated.
    void note_number(std::uint64_t number, std::uint64_t& last_use) {
        cycle_.note_number(number, std::exchange(last_use, last_end_));
    }

    /// Notes that the recording was paused, so that calls have passed without even being timed.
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

    /// The length of the stretch of the turn that has just ended.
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
