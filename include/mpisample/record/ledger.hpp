#pragma once

// Two accounts for each thread, which compare what the samples add up to with what the clocks say. The difference
// goes to a stack only where the thread was seen in that state, and is otherwise written off under its own name.

#include <cstdint>

#include "mpisample/channel/queue.hpp"

namespace mpisample::record {

/// Periods of CPU time.
struct Charges {
    std::uint64_t at_stack = 0;
    std::uint64_t system = 0;  ///< In the kernel, with no known caller.
    std::uint64_t lost = 0;
};

class CpuLedger {
public:
    explicit CpuLedger(std::int64_t period_ns) : period_ns_(period_ns) {}

    std::int64_t charged_ns() const { return charged_ns_; }
    std::int64_t charged_to_user_code_ns() const { return charged_ns_ - charged_to_system_ns_; }

    /// For samples whose weight is settled already.
    void charge(std::uint64_t periods) { charged_ns_ += static_cast<std::int64_t>(periods) * period_ns_; }

    /// Accounts for all of `cpu_ns` that is open: up to `user_ns` of it as lost, and the rest as the kernel's.
    Charges write_off(std::int64_t cpu_ns, std::int64_t user_ns);

    /// An agent takes over the thread, whose clocks stand as given.
    Charges begin_reports(std::int64_t cpu_ns, std::int64_t user_ticks_ns);

    /// `ticks_see_kernel` is false where the timer runs on user time only.
    Charges account(const channel::Report& report, bool uses_timer, bool ticks_see_kernel);

private:
    /// Charges whole periods of what is open, up to `most_ns`.
    std::uint64_t take(std::int64_t cpu_ns, std::int64_t most_ns);
    std::uint64_t take_for_system(std::int64_t cpu_ns, std::int64_t most_ns);

    std::int64_t period_ns_;
    std::int64_t charged_ns_ = 0;
    std::int64_t charged_to_system_ns_ = 0;
    std::int64_t last_report_cpu_ns_ = 0;
    std::int64_t unpaid_ticks_ns_ = 0;  ///< Ticks in the kernel that no charge has matched.
};

class OffCpuLedger {
public:
    /// `start_ns` is when the thread would have started, had it never slept until it was first seen.
    OffCpuLedger(std::int64_t period_ns, std::int64_t start_ns) : period_ns_(period_ns), start_ns_(start_ns) {}

    void update(std::int64_t now_ns, std::int64_t cpu_ns, std::int64_t waiting_ns);

    std::int64_t preempted_due_ns() const;
    std::int64_t blocked_due_ns() const { return off_ns_ - blocked_ns_ - preempted_ns_ - preempted_due_ns(); }

    /// For a wait that the thread has measured itself. Gives its whole periods.
    std::uint64_t charge_preempted(std::int64_t duration_ns);

    /// Both charge whole periods and give their number.
    std::uint64_t take_preempted();
    std::uint64_t take_blocked(std::int64_t most_ns);

private:
    std::int64_t period_ns_, start_ns_;
    std::int64_t off_ns_ = 0, waiting_ns_ = 0;
    std::int64_t blocked_ns_ = 0, preempted_ns_ = 0;
};

}  // namespace mpisample::record
