#include "mpisample/record/ledger.hpp"

#include <algorithm>
#include <utility>

#include "mpisample/base/clock.hpp"

namespace mpisample::record {
namespace {

/// The usual time between the kernel's ticks, at which alone a CPU timer can run out.
constexpr std::int64_t usual_tick_ns = 4 * base::ns_per_ms;
constexpr std::int64_t all_that_is_open = INT64_MAX;

}  // namespace

std::uint64_t CpuLedger::take(std::int64_t cpu_ns, std::int64_t most_ns) {
    const std::int64_t periods = std::max<std::int64_t>(0, std::min(cpu_ns - charged_ns_, most_ns) / period_ns_);
    charged_ns_ += periods * period_ns_;
    return static_cast<std::uint64_t>(periods);
}

std::uint64_t CpuLedger::take_for_system(std::int64_t cpu_ns, std::int64_t most_ns) {
    const std::int64_t before = charged_ns_;
    const std::uint64_t periods = take(cpu_ns, most_ns);
    charged_to_system_ns_ += charged_ns_ - before;
    unpaid_ticks_ns_ = std::max<std::int64_t>(0, unpaid_ticks_ns_ - (charged_ns_ - before));
    return periods;
}

Charges CpuLedger::write_off(std::int64_t cpu_ns, std::int64_t user_ns) {
    Charges charges;
    charges.lost = take(cpu_ns, user_ns);
    charges.system = take_for_system(cpu_ns, all_that_is_open);
    return charges;
}

Charges CpuLedger::begin_reports(std::int64_t cpu_ns, std::int64_t user_ticks_ns) {
    // A thread that calls exec takes over the number of its process's first thread, but keeps its own clock.
    if (cpu_ns < last_report_cpu_ns_) *this = CpuLedger(period_ns_);
    last_report_cpu_ns_ = cpu_ns;
    return write_off(cpu_ns, user_ticks_ns - charged_to_user_code_ns());
}

Charges CpuLedger::account(const channel::Report& report, bool uses_timer, bool ticks_see_kernel) {
    using channel::Cause;
    const std::int64_t cpu = report.cpu_ns;
    const std::int64_t interval = std::max(period_ns_, usual_tick_ns);
    Charges charges;
    unpaid_ticks_ns_ += report.system_ns;

    // User code ran for long without a sample: the signal was blocked, or the queue was full.
    const std::int64_t user_ns = cpu - std::exchange(last_report_cpu_ns_, cpu) - report.system_ns;
    const std::int64_t own_share = report.cause == Cause::farewell ? 0 : period_ns_;
    charges.lost = take(cpu - own_share, user_ns > 4 * interval ? user_ns : report.dropped * period_ns_);

    if (!ticks_see_kernel && uses_timer) charges.system = take_for_system(cpu, report.system_ns);
    if (report.cause == Cause::event) {
        // The event also counts time that a hypervisor took away, which the thread's clock leaves out.
        charges.at_stack = cpu - charged_ns_ > -period_ns_ ? 1 : 0;
        charge(charges.at_stack);
    } else if (report.cause == Cause::user_tick) {
        charges.at_stack = take(cpu, all_that_is_open);
    } else if (report.cause == Cause::kernel_tick) {
        // What user samples leave open is system time, and ticks fall on it at random. Each may pay more than its
        // own length, so that the total comes out exact, but not much more, so that it stays with its neighbours.
        charges.at_stack = take_for_system(cpu, uses_timer ? all_that_is_open : report.system_ns + interval * 3 / 2);
    }

    const bool is_last = report.cause == Cause::farewell;
    if (is_last || cpu - charged_ns_ > 16 * interval) {
        const std::int64_t settled = is_last ? cpu : cpu - 4 * interval;
        charges.system += take_for_system(settled, unpaid_ticks_ns_ + (uses_timer ? 0 : 4 * interval));
        charges.lost += take(settled, all_that_is_open);
    }
    return charges;
}

void OffCpuLedger::update(std::int64_t now_ns, std::int64_t cpu_ns, std::int64_t waiting_ns) {
    off_ns_ = now_ns - start_ns_ - cpu_ns;
    waiting_ns_ = waiting_ns;
}

std::int64_t OffCpuLedger::preempted_due_ns() const {
    return std::max<std::int64_t>(0, std::min(waiting_ns_, off_ns_ - blocked_ns_) - preempted_ns_);
}

std::uint64_t OffCpuLedger::charge_preempted(std::int64_t duration_ns) {
    const std::int64_t periods = std::max<std::int64_t>(0, duration_ns / period_ns_);
    preempted_ns_ += periods * period_ns_;
    return static_cast<std::uint64_t>(periods);
}

std::uint64_t OffCpuLedger::take_preempted() {
    return charge_preempted(preempted_due_ns());
}

std::uint64_t OffCpuLedger::take_blocked(std::int64_t most_ns) {
    const std::int64_t periods = std::max<std::int64_t>(0, std::min(blocked_due_ns(), most_ns) / period_ns_);
    blocked_ns_ += periods * period_ns_;
    return static_cast<std::uint64_t>(periods);
}

}  // namespace mpisample::record
