#pragma once

#include <algorithm>
#include <cstdint>

#include "mpisample/base/clock.hpp"
#include "mpisample/channel/layout.hpp"

namespace mpisample::agent {

/// Decides how often the CPU timer has a thread read its copies. Each reading costs a signal, so they grow rarer, but
/// only as far as keeps the probation's promise: one reading's samples are a 250th of those that came out whole.
/// The same signals find the stacks of system time, so a thread that has much of that keeps one at every tick.
/// Times are those of the thread's CPU clock.
class ReadingPace {
public:
    ReadingPace() = default;

    /// The ring has room for the samples of `room_ns`. A reading can be a tick late, and later still by the time that a
    /// hypervisor takes, which the samples count and the CPU clock does not.
    ReadingPace(std::int64_t tick_ns, std::int64_t room_ns, std::int64_t now_ns, std::int64_t system_ns)
        : tick_ns_(tick_ns),
          longest_ns_(std::min(room_ns * 2 / 3 - tick_ns, channel::longest_reading_interval_ns)),
          start_ns_(now_ns),
          reviewed_ns_(now_ns),
          system_ns_(system_ns) {}

    bool is_due_for_review(std::int64_t now_ns) const { return now_ns - reviewed_ns_ >= 250 * base::ns_per_ms; }

    /// The time between readings from now on, or 0 for every tick. `system_ns` is the thread's total.
    std::int64_t review(std::int64_t now_ns, std::int64_t system_ns) {
        const bool is_much_in_kernel = 25 * (system_ns - system_ns_) > now_ns - reviewed_ns_;
        reviewed_ns_ = now_ns;
        system_ns_ = system_ns;
        const std::int64_t interval_ns = std::min(tick_ns_ + (now_ns - start_ns_) / 250, longest_ns_);
        return is_much_in_kernel || interval_ns <= tick_ns_ ? 0 : interval_ns;
    }

private:
    std::int64_t tick_ns_ = 0, longest_ns_ = 0;
    std::int64_t start_ns_ = 0, reviewed_ns_ = 0, system_ns_ = 0;
};

}  // namespace mpisample::agent
