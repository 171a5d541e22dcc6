#pragma once

// Owns a perf event, and closes it in a way that avoids a kernel bug.
//
// The kernel samples a clock event with an hrtimer. Linux 6.17.8 to 6.18.5 only tries to cancel that timer when the
// event stops, and may free the event while the timer is still pending (fixed by ff5860f5088e, CVE-2026-23014). A timer
// that finds its event stopped does not restart. So an event is stopped first, and closed no sooner than one period
// later, when its timer has certainly expired. This is done on every kernel, since a version number does not say which
// patches it has.

#include <cstdint>
#include <utility>

#include "base/file.hpp"

namespace mpisample::record::perf {

/// Once it is destroyed, the event counts nothing and sends no signal.
class OpenEvent {
public:
    OpenEvent() = default;

    /// `timer_period_ns` is 0 unless the kernel may start a timer for it.
    OpenEvent(base::Descriptor descriptor, std::uint64_t timer_period_ns)
        : descriptor_(std::move(descriptor)), timer_period_ns_(timer_period_ns) {}
    OpenEvent(OpenEvent&&) noexcept = default;
    OpenEvent& operator=(OpenEvent&& other) noexcept {
        std::swap(descriptor_, other.descriptor_);
        std::swap(timer_period_ns_, other.timer_period_ns_);
        return *this;
    }
    ~OpenEvent();

    int get() const { return descriptor_.get(); }
    explicit operator bool() const { return static_cast<bool>(descriptor_); }

    /// Sets the period, or the frequency of an event that was opened with one. The current period starts again.
    void set_rate(std::uint64_t rate);

private:
    base::Descriptor descriptor_;
    std::uint64_t timer_period_ns_ = 0;  ///< The longest that it has had.
};

/// Closes the stopped events whose timers must have expired by now.
void close_due_events();

/// Call it before the process ends. It waits until all stopped events may be closed, for at most a second.
void close_stopped_events();

}  // namespace mpisample::record::perf
