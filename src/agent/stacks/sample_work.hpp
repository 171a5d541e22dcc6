#pragma once

#include <cstdint>

#include "base/clock.hpp"
#include "unwind/depth_budget.hpp"

namespace mpisample::agent {

/// Limits the work of one sample. The native and Python unwinders ask it before each step, and truncate the stack once
/// it refuses. It refuses when the sample runs out of time, and when the stack turns out to be deep and the DepthBudget
/// says to reuse the previous deep stack instead.
class SampleWork {
public:
    /// Without a `budget`, only the time limit holds.
    SampleWork(unwind::DepthBudget* budget, unwind::Activity activity, std::int64_t time_ns, bool wrapper_is_behind)
        : budget_(budget), activity_(activity), time_ns_(time_ns), wrapper_is_behind_(wrapper_is_behind) {}

    [[gnu::always_inline]] bool take_steps(std::int32_t steps) { return (steps_left_ -= steps) >= 0 || grant_more(); }

    /// How many steps one system call counts as.
    static constexpr std::int32_t system_call_steps = 8;

    bool is_deep() const { return is_deep_; }
    bool repeats_last() const { return repeats_last_; }

    /// The thread's CPU clock when the sample turned out to be deep.
    std::int64_t deep_since_ns() const { return deep_since_ns_; }

private:
    /// In CPU time, so that no stack is cut because its thread was preempted. The deepest stack that can be recorded
    /// usually takes a tenth of this.
    static constexpr std::int64_t time_limit_ns = 4 * base::ns_per_ms;
    static constexpr std::int32_t steps_between_clock_readings = 512;

    [[gnu::noinline]] bool grant_more() {
        steps_left_ = -1;
        if (has_refused_) return false;
        if (is_deep_) {
            has_refused_ = base::clock_ns(CLOCK_THREAD_CPUTIME_ID) - deep_since_ns_ > time_limit_ns;
        } else {
            is_deep_ = true;
            has_refused_ = repeats_last_ =
                budget_ != nullptr && budget_->repeats_last(activity_, time_ns_, wrapper_is_behind_);
            if (!has_refused_) deep_since_ns_ = base::clock_ns(CLOCK_THREAD_CPUTIME_ID);
        }
        if (!has_refused_) steps_left_ = steps_between_clock_readings;
        return !has_refused_;
    }

    unwind::DepthBudget* budget_;
    unwind::Activity activity_;
    std::int64_t time_ns_;
    bool wrapper_is_behind_;

    std::int32_t steps_left_ = unwind::shallow_steps;
    std::int64_t deep_since_ns_ = 0;
    bool is_deep_ = false, repeats_last_ = false, has_refused_ = false;
};

}  // namespace mpisample::agent
