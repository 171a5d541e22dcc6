#include "record/calls/trace_clock.hpp"

#include <algorithm>
#include <limits>

#include "arch/cpu.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "channel/ticks.hpp"

namespace mpisample::record::calls {
namespace {

/// The kernel removes the cycle counter from its clock sources if its rate varies or it differs between CPUs.
bool kernel_trusts_cycles() {
    const std::string sources =
        base::read_file("/sys/devices/system/clocksource/clocksource0/available_clocksource").value_or("");
    const auto names = base::split(base::trim(sources), ' ');
    return std::ranges::find(names, arch::cycle_clock_source) != names.end();
}

}  // namespace

TraceClock::TraceClock() : cycles_(kernel_trusts_cycles()), first_(read()) {
    if (!cycles_) return;
    constexpr std::int64_t calibration_ns = 200'000;
    Reading now = read();
    while (now.monotonic_ns - first_.monotonic_ns < calibration_ns) now = read();
    ticks_per_ns_ =
        static_cast<double>(now.ticks - first_.ticks) / static_cast<double>(now.monotonic_ns - first_.monotonic_ns);
}

TraceClock::Reading TraceClock::read() const {
    if (!cycles_) {
        const std::int64_t now = base::monotonic_ns();
        return {static_cast<std::uint64_t>(now), now};
    }
    // Take the quickest of several tries, which is the least likely to have been interrupted.
    Reading best{};
    std::uint64_t least = std::numeric_limits<std::uint64_t>::max();
    for (int tries = 0; tries < 5; ++tries) {
        const std::uint64_t before = channel::read_ticks(true);
        const std::int64_t now = base::monotonic_ns();
        const std::uint64_t taken = channel::read_ticks(true) - before;
        if (taken < least) best = {before + taken / 2, now};
        least = std::min(least, taken);
    }
    return best;
}

std::uint64_t TraceClock::ticks_in(std::int64_t ns) const {
    return static_cast<std::uint64_t>(std::clamp(static_cast<double>(ns) * ticks_per_ns_, 0.0, 1e19));
}

}  // namespace mpisample::record::calls
