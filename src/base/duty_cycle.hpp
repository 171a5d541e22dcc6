#pragma once

// Chooses which MPI calls a default run records, so that an hour's run takes under two megabytes.
//
// The unit is the "turn": a stretch of work plus the MPI call that ends it (see docs/waiting.md). A wait can be
// analysed only if both partners recorded their calls, but the ranks must not communicate to agree on which. So each
// rank records a "window" of consecutive turns at moments that the others arrive at by themselves:
//
//   - at the start of each "slot" of wall-clock time. A slot's length is a power of two that grows with the run, and
//     slots are aligned to their length. So ranks that use different lengths still share each start of the longer one;
//   - at most once in a slot, when the sequence number of a message or collective is a "milestone": 256, 320, 384, 448,
//     512, 640 and so on. This works even where the hosts' clocks differ by more than a window lasts.
//
// Two kinds of rare event are recorded outside the windows too. One is a long turn, together with the next few, since
// the send that others wait for is seldom the late rank's first call. The other is the first operation on a message
// channel (a peer and tag, or a communicator's collectives) that has long been quiet: the partner may have waited all
// that time, while this rank made short calls to others. The threshold for "long" or "quiet" doubles whenever such
// events use up their allowance for the slot.
//
// The thinning level scales all this down. What a level keeps is a subset of what the level below it keeps. So large
// jobs can record at a high level, and a reader can raise the level further until the calls fit in its memory.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

namespace mpisample::base {

class DutyCycle {
public:
    enum class Choice : std::uint8_t { skip, window, event };

    /// The thinning level for a job of this size: 0 up to 128 ranks, and one more for each doubling.
    static constexpr int level_for(std::uint32_t ranks) {
        return static_cast<int>(std::bit_width((std::max(ranks, 1U) - 1) / 128));
    }
    static constexpr int lowest_level = -6, highest_level = 30;

    constexpr DutyCycle() = default;
    constexpr DutyCycle(int level, std::uint64_t ticks_per_ms)
        : level_(level),
          window_calls_(level < 0 ? 1024U << -level : std::max(128U, 1024U >> level)),
          milestone_bits_(level < 2 ? 3 : 1),
          ticks_per_ms_(ticks_per_ms),
          long_(ticks_per_ms),
          quiet_(16 * ticks_per_ms) {}

    /// Decides whether to record a turn that lasted `length` and ends `now`, both in ticks of the trace clock.
    /// `wall_ns()` reads the wall clock, and is called only a few times per slot.
    template <typename WallClock>
    Choice choose(std::uint64_t now, std::uint64_t length, WallClock wall_ns) {
        if (now >= next_clock_read_) read_wall_clock(now, static_cast<std::uint64_t>(wall_ns()));
        const std::uint64_t quiet_since = std::exchange(quiet_since_, now_and_later);
        aftermath_left_ -= aftermath_left_ > 0 ? 1 : 0;
        if (window_left_ > 0) {
            if (length >= long_.ticks) aftermath_left_ = aftermath_calls();
            --window_left_;
            return Choice::window;
        }
        if (length >= long_.ticks) {
            long_.spend(aftermath_calls() - aftermath_left_, aftermath_calls());
            aftermath_left_ = aftermath_calls();
        }
        if (aftermath_left_ > 0) return Choice::event;
        if (now < quiet_since || now - std::max(quiet_since, began_) < quiet_.ticks) return Choice::skip;
        quiet_.spend(1, 4);
        return Choice::event;
    }

    /// Call it for each message or collective that is posted, with its sequence number. `previous` is the time of the
    /// previous operation on the same message channel, or 0 if there was none.
    void note_number(std::uint64_t number, std::uint64_t previous = now_and_later) {
        quiet_since_ = std::min(quiet_since_, previous);
        constexpr std::uint64_t first_milestone = 256;
        if (number % (first_milestone / 4) != 0 || number < first_milestone || had_milestone_) return;
        if (number >> std::countr_zero(number) >= 1U << milestone_bits_) return;
        had_milestone_ = true;
        window_left_ = window_calls_;
    }

private:
    static constexpr std::uint64_t now_and_later = UINT64_MAX;

    /// A threshold on a duration. It doubles when the calls that exceed it have used up their allowance, and halves
    /// again, down to `least`, after a slot in which they have not.
    struct Bound {
        constexpr explicit Bound(std::uint64_t least_ticks = 0) : ticks(least_ticks), least(least_ticks) {}

        void spend(std::uint32_t calls, std::uint32_t refill) {
            if (calls > allowance) {
                ticks *= 2;
                was_raised = true;
                allowance += refill;
            }
            allowance -= calls;
        }

        void begin_slot(std::uint32_t calls) {
            allowance = calls;
            if (!std::exchange(was_raised, false)) ticks = std::max(least, ticks / 2);
        }

        std::uint64_t ticks, least;
        std::uint32_t allowance = 0;
        bool was_raised = false;
    };

    std::uint32_t aftermath_calls() const { return std::min(32U, window_calls_ / 8); }

    [[gnu::noinline]] void read_wall_clock(std::uint64_t now, std::uint64_t wall_ns) {
        if (began_ == 0) began_ = now;
        // The clock may have been set back.
        if (began_ns_ == 0 || wall_ns < began_ns_) began_ns_ = slot_end_ns_ = wall_ns;
        if (wall_ns >= slot_end_ns_) begin_slot(wall_ns);
        // The rate of the ticks is known only roughly, so read the wall clock again after 15/16 of the time left.
        next_clock_read_ = now + (slot_end_ns_ - wall_ns) / 1000 * ticks_per_ms_ / 1000 * 15 / 16;
    }

    void begin_slot(std::uint64_t wall_ns) {
        constexpr std::uint64_t shortest_ns = 1 << 27, longest_ns = std::uint64_t{1} << 37;
        const std::uint64_t slot_ns = std::max(shortest_ns << std::max(0, level_ - 1),
                                               std::min(std::bit_floor((wall_ns - began_ns_) / 8), longest_ns));
        slot_end_ns_ = (wall_ns / slot_ns + 1) * slot_ns;
        window_left_ = window_calls_;
        long_.begin_slot(window_calls_ / 2);
        quiet_.begin_slot(window_calls_ / 16);
        had_milestone_ = false;
    }

    int level_ = 0;
    std::uint32_t window_calls_ = 0;
    std::uint32_t milestone_bits_ = 0;  ///< A milestone has at most this many significant bits.
    std::uint32_t window_left_ = 0, aftermath_left_ = 0;
    bool had_milestone_ = false;
    std::uint64_t ticks_per_ms_ = 0;
    Bound long_, quiet_;
    std::uint64_t quiet_since_ = now_and_later;  ///< The earliest `previous` that note_number() got in this turn.
    std::uint64_t began_ = 0, next_clock_read_ = 0;
    std::uint64_t began_ns_ = 0, slot_end_ns_ = 0;
};

}  // namespace mpisample::base
