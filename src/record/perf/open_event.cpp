#include "record/perf/open_event.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <map>
#include <mutex>
#include <thread>

namespace mpisample::record::perf {
namespace {

using Clock = std::chrono::steady_clock;

/// The end of a job is not held up for longer, whatever the period.
constexpr std::chrono::nanoseconds longest_hold = std::chrono::seconds(1);

/// An extra margin for a timer interrupt that comes late.
constexpr std::chrono::microseconds grace(500);

std::mutex stopped_mutex;
std::multimap<Clock::time_point, base::Descriptor> stopped_events;  ///< Keyed by when each may be closed.

}  // namespace

OpenEvent::~OpenEvent() {
    if (!descriptor_ || timer_period_ns_ == 0) return;
    const int callers_errno = errno;
    ioctl(get(), PERF_EVENT_IOC_DISABLE, 0);
    fcntl(get(), F_SETFL, 0);  // Clears O_ASYNC, so that not even an overflow from just before sends its signal.

    const std::lock_guard lock(stopped_mutex);
    stopped_events.emplace(Clock::now() + std::min(std::chrono::nanoseconds(timer_period_ns_), longest_hold) + grace,
                           std::move(descriptor_));
    errno = callers_errno;
}

void OpenEvent::set_rate(std::uint64_t rate) {
    ioctl(get(), PERF_EVENT_IOC_PERIOD, &rate);
    if (timer_period_ns_ != 0) timer_period_ns_ = std::max(timer_period_ns_, rate);
}

void close_due_events() {
    const std::lock_guard lock(stopped_mutex);
    stopped_events.erase(stopped_events.begin(), stopped_events.upper_bound(Clock::now()));
}

void close_stopped_events() {
    const std::lock_guard lock(stopped_mutex);
    if (!stopped_events.empty()) std::this_thread::sleep_until(stopped_events.rbegin()->first);
    stopped_events.clear();
}

}  // namespace mpisample::record::perf
