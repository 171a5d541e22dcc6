#pragma once

// Limits the cost of unwinding deep stacks to a fixed share of a thread's time, without biasing the profile towards
// deep stacks or shallow ones.
//
// Every sample starts to unwind. Most stacks end within `shallow_steps`, and those are always recorded. A sample that
// gets further is "deep". Only one in `stride` of the deep samples is unwound to its end, and the others are counted
// under the stack of the last one that was. So time is divided between deep and shallow stacks at the full sampling
// rate, and among the deep stacks at a lower one.
//
// The obvious alternative, pausing after each sample in proportion to its cost, gives a wrong profile. If a program
// alternates between cheap and costly stacks faster than a pause lasts, the pauses always begin at the costly ones, and
// whichever sample is charged with a pause gets too much. For the same reason the stride must not follow the cost of
// the latest sample. It is held for a batch of samples, and then set from their mean cost:
//
//   allowed = the thread's time during the batch / time_per_depth_cost
//   stride  = 1 + deep samples in the batch * mean cost of unwinding one / allowed
//
// Both engines use this. It is async-signal-safe.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <utility>

#include "base/clock.hpp"

namespace mpisample::unwind {

/// A step is the work of unwinding one ordinary frame.
constexpr std::int32_t shallow_steps = 128;

/// Deep stacks may cost 1 / time_per_depth_cost of a thread's time.
constexpr std::int64_t time_per_depth_cost = 40;

/// What a thread was doing at a sample. A deep stack is reused only for samples of the same activity.
enum class Activity : std::uint8_t { user_code, kernel, yielding };
constexpr std::size_t activity_count = 3;

/// Each thread has its own.
class DepthBudget {
public:
    /// Call it for each deep sample, with the wall-clock time. Returns true if the sample is to reuse the last deep
    /// stack. While the recorder `is_behind`, that stack is reused even beyond the stride.
    bool repeats_last(Activity activity, std::int64_t time_ns, bool is_behind = false) {
        Turn& turn = turns_[static_cast<std::size_t>(activity)];
        ++batch_.samples;
        const bool is_recent = time_ns - std::exchange(turn.last_sample_ns, time_ns) < longest_pause_ns;
        if (is_recent && (turn.repeats_left > 0 || is_behind)) {
            turn.repeats_left = std::max<std::int64_t>(turn.repeats_left - 1, 0);
            return true;
        }
        // Random, so that the full unwinds do not fall into step with a loop of the program's.
        turn.repeats_left = stride_ / 2 + static_cast<std::int64_t>(chance_()) % stride_;
        return false;
    }

    /// Call it if the stack that was just unwound could not be recorded, so that it is not reused.
    void forget_last(Activity activity) { turns_[static_cast<std::size_t>(activity)] = {}; }

    /// Call it after each deep stack that was unwound. `clock_ns` is the time that the thread has used so far.
    void spend(std::int64_t cost_ns, std::int64_t clock_ns) {
        ++batch_.reads;
        batch_.cost_ns += cost_ns;
        batch_.highest_cost_ns = std::max(batch_.highest_cost_ns, cost_ns);
        const std::int64_t allowed_ns = std::max<std::int64_t>(1, (clock_ns - batch_.start_ns) / time_per_depth_cost);
        // A batch ends early if its stride is far off, as when a deep recursion has just begun or ended.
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
