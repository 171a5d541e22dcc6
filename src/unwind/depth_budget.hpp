#pragma once

// Keeps what deep stacks cost within a fixed share of a thread's time, without favouring deep stacks or shallow ones.
//
// Every sample begins to read its stack. Most stacks end within `shallow_steps`, and those are always recorded. A
// sample that gets further is deep. Of the deep samples only one in `stride` is read to its end, and the others are
// counted under the stack of the last that was. So the time is divided between deep and shallow stacks at the full
// rate, and among the deep stacks at a lower one.
//
// The obvious way, to rest after each sample in proportion to its cost, gives a wrong profile. Where a program changes
// between cheap and dear stacks faster than a rest lasts, the rests begin at the dear ones, and whichever sample is
// made to stand for a rest gets too much. For the same reason the stride must not follow the cost of the latest sample.
// It is held for a batch of samples, and then set from their mean cost:
//
//   stride = deep samples in the batch * mean cost of reading one / what the thread's time in the batch allows
//
// Both engines use this. It is fit for a signal handler.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <utility>

#include "base/clock.hpp"

namespace mpisample::unwind {

/// A step is the work of reading one ordinary frame.
constexpr std::int32_t shallow_steps = 128;

/// Deep stacks may cost one part in this many of a thread's time.
constexpr std::int64_t time_per_depth_cost = 40;

/// What a thread was doing at a sample. A stack stands only for samples of its own kind.
enum class Activity : std::uint8_t { user_code, kernel, yielding };
constexpr std::size_t activity_count = 3;

/// One thread's.
class DepthBudget {
public:
    /// Call for each deep sample, with the wall clock. True if the last stack that was read stands for this one too.
    /// While the recorder `is_behind`, it does so beyond its turn.
    bool repeats_last(Activity activity, std::int64_t time_ns, bool is_behind = false) {
        Turn& turn = turns_[static_cast<std::size_t>(activity)];
        ++batch_.samples;
        const bool is_recent = time_ns - std::exchange(turn.last_sample_ns, time_ns) < longest_pause_ns;
        if (is_recent && (turn.repeats_left > 0 || is_behind)) {
            turn.repeats_left = std::max<std::int64_t>(turn.repeats_left - 1, 0);
            return true;
        }
        // Drawn by chance, so that the reads do not fall into step with a loop of the program's.
        turn.repeats_left = stride_ / 2 + static_cast<std::int64_t>(chance_()) % stride_;
        return false;
    }

    /// The stack that was just read could not be recorded, so the next one has to be read.
    void forget_last(Activity activity) { turns_[static_cast<std::size_t>(activity)] = {}; }

    /// Call after each deep stack that was read. `clock_ns` is the time that the thread has used so far.
    void spend(std::int64_t cost_ns, std::int64_t clock_ns) {
        ++batch_.reads;
        batch_.cost_ns += cost_ns;
        batch_.highest_cost_ns = std::max(batch_.highest_cost_ns, cost_ns);
        const std::int64_t allowed_ns = std::max<std::int64_t>(1, (clock_ns - batch_.start_ns) / time_per_depth_cost);
        // A batch ends early where its stride is far off, as when a deep recursion has just begun or ended.
        const std::int64_t tolerance_ns = std::max(least_tolerance_ns, 4 * highest_cost_before_ns_);
        if (batch_.reads < reads_in_batch && std::abs(batch_.cost_ns - allowed_ns) < tolerance_ns) return;
        stride_ = 1 + batch_.samples * (batch_.cost_ns / batch_.reads) / allowed_ns;
        stride_ = std::clamp<std::int64_t>(stride_, 1, longest_stride);
        highest_cost_before_ns_ = batch_.highest_cost_ns;
        batch_ = {.start_ns = clock_ns};
    }

private:
    static constexpr std::int64_t reads_in_batch = 32;
    static constexpr std::int64_t least_tolerance_ns = 2 * base::ns_per_ms;
    static constexpr std::int64_t longest_stride = 4096;

    /// After this long without a deep sample, the thread may be in another part of the program altogether.
    static constexpr std::int64_t longest_pause_ns = 250 * base::ns_per_ms;

    struct Turn {
        std::int64_t last_sample_ns = -longest_pause_ns;
        std::int64_t repeats_left = 0;
    };
    struct Batch {
        std::int64_t start_ns = 0;
        std::int64_t samples = 0, reads = 0;
        std::int64_t cost_ns = 0, highest_cost_ns = 0;
    };

    std::array<Turn, activity_count> turns_{};
    Batch batch_;
    std::int64_t stride_ = 1;
    std::int64_t highest_cost_before_ns_ = 0;
    std::minstd_rand chance_;
};

}  // namespace mpisample::unwind
