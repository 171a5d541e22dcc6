#include <array>
#include <catch2/catch.hpp>
#include <random>

#include "mpisample/record/ledger.hpp"

using namespace mpisample;
using namespace mpisample::record;
using channel::Cause;

namespace {

constexpr std::int64_t ms = 1'000'000;
constexpr std::int64_t period = 1'001'001;

channel::Report report_of(Cause cause, std::int64_t cpu_ns, std::int64_t system_ns = 0) {
    channel::Report report;
    report.cause = cause;
    report.cpu_ns = cpu_ns;
    report.system_ns = system_ns;
    return report;
}

}  // namespace

TEST_CASE("system time is divided between callers as they caused it, and nothing goes missing") {
    // Two functions take turns every 50 ms. One is in the kernel for 60% of its time, the other for 10%.
    constexpr std::array<double, 2> kernel_share{0.6, 0.1};
    constexpr std::int64_t step = 10'000, tick = 4 * ms, end = 40'000 * ms;
    std::mt19937 random(1);
    CpuLedger ledger(period);
    std::array<double, 2> system{};
    std::uint64_t total = 0;
    for (std::int64_t now = step; now <= end; now += step) {
        const bool overflows = now % period < step, ticks = now % tick == 0;
        if (!overflows && !ticks) continue;
        const std::size_t function = now / (50 * ms) % 2;
        const bool in_kernel = std::bernoulli_distribution(kernel_share[function])(random);
        if (in_kernel ? !ticks : !overflows) continue;
        const Charges charges = ledger.account(
            in_kernel ? report_of(Cause::kernel_tick, now, tick) : report_of(Cause::event, now), false, true);
        if (in_kernel) system[function] += static_cast<double>(charges.at_stack * period) / (end / 2.0);
        total += charges.at_stack + charges.system + charges.lost;
    }
    const Charges last = ledger.account(report_of(Cause::farewell, end), false, true);
    CHECK(total + last.system + last.lost == Approx(end / period).margin(1));
    CHECK(system[0] == Approx(kernel_share[0]).margin(0.04));
    CHECK(system[1] == Approx(kernel_share[1]).margin(0.04));
}

TEST_CASE("a long system call is charged to its caller, and a long silence in user code to nobody") {
    const bool uses_timer = GENERATE(false, true);
    CpuLedger ledger(ms);
    CHECK(ledger.account(report_of(Cause::kernel_tick, 500 * ms, 500 * ms), uses_timer, true).at_stack == 500);
    const Charges late = ledger.account(report_of(Cause::kernel_tick, 800 * ms, 4 * ms), uses_timer, true);
    CHECK(late.lost == 296);
    CHECK(late.at_stack == 4);
}

TEST_CASE("timers on user time leave system time to the thread") {
    const Charges charges = CpuLedger(ms).account(report_of(Cause::user_tick, 104 * ms, 100 * ms), true, false);
    CHECK(charges.system == 100);
    CHECK(charges.at_stack == 4);
}

TEST_CASE("time off the CPU is split into waiting for one and sleeping") {
    OffCpuLedger ledger(ms, 1000 * ms);
    ledger.update(1100 * ms, 30 * ms, 20 * ms);
    CHECK(ledger.take_blocked(10 * ms) == 10);
    CHECK(ledger.take_blocked(INT64_MAX) == 40);
    CHECK(ledger.take_preempted() == 20);
    ledger.update(1100 * ms, 30 * ms, 60 * ms);
    CHECK(ledger.take_preempted() == 0);
}
