#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "base/clock.hpp"
#include "record/perf/event.hpp"

namespace mpisample::record::perf {
namespace {

long preemptions() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

}  // namespace

// The thread reads the clock in a tight loop through six of the event's interrupts, each of which shows as a stall. The
// longest stalls may be the kernel's timer ticks or a hypervisor's doing, so the fourth longest is taken.
std::int64_t measure_interrupt_ns(const Event& time) {
    constexpr std::int64_t period_ns = base::ns_per_ms, shortest_stall_ns = 2000;
    perf_event_attr attributes = time.attributes;
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    attributes.sample_period = period_ns;
    const OpenEvent event = open_event(attributes, 0);

    std::array<std::int64_t, 4> longest{};
    long preempted = preemptions();
    for (std::int64_t ran_ns = 0, last_ns = base::monotonic_ns(); ran_ns < 6 * period_ns;) {
        const std::int64_t now_ns = base::monotonic_ns();
        const std::int64_t stall_ns = now_ns - std::exchange(last_ns, now_ns);
        if (stall_ns > shortest_stall_ns) {
            const long before = std::exchange(preempted, preemptions());
            last_ns = base::monotonic_ns();
            if (preempted != before) continue;
            longest.back() = std::max(longest.back(), stall_ns);
            std::sort(longest.begin(), longest.end(), std::greater<>());
        }
        ran_ns += std::min(stall_ns, period_ns);
    }
    return longest.back();
}

}  // namespace mpisample::record::perf
