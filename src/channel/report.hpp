#pragma once

#include <cstdint>

#include "base/stack.hpp"
#include "channel/context.hpp"
#include "unwind/depth_budget.hpp"

namespace mpisample::channel {

enum class Cause : std::uint8_t {
    event,         ///< The perf event overflowed in user code.
    user_tick,     ///< The CPU timer expired in user code.
    kernel_tick,   ///< The CPU timer expired in a system call or page fault, from which the thread is returning.
    yielded,       ///< The thread has its CPU back after giving it up in sched_yield.
    process_exit,  ///< The thread is about to end its process.
    thread_end,    ///< The thread is ending. This report has no stack.
};

/// See unwind::DepthBudget.
enum class Depth : std::uint8_t {
    shallow,
    deep,
    deep_unread,  ///< The stack was not unwound. The sample counts under the last deep stack of the same activity.
};

constexpr unwind::Activity activity_of(Cause cause) {
    if (cause == Cause::event || cause == Cause::user_tick) return unwind::Activity::user_code;
    return cause == Cause::yielded ? unwind::Activity::yielding : unwind::Activity::kernel;
}

/// An upper bound on the system time that it costs to be switched off the CPU and back on. The cost is a few
/// microseconds on bare metal, and up to this much in a virtual machine.
constexpr std::int64_t longest_switch_ns = 50'000;

/// One sample, as a thread sends it to the wrapper. Its stack is delta-encoded: the outermost `kept` frames of the
/// previous report's stack, followed by `added` new ones.
struct Report {
    std::int64_t time_ns = 0;
    std::int64_t cpu_ns = 0;  ///< The thread's CPU clock.
    /// System time by the kernel's tick accounting, since it was last reported. 0 if not read.
    std::int64_t system_ns = 0;
    std::int64_t user_ns = 0;  ///< The same for user time.
    std::int64_t tick_ns = 0;  ///< The interval of the thread's CPU timer.
    std::int64_t yielded_ns = 0;
    std::int64_t yields_cost_ns = 0;  ///< An upper bound on the CPU time of the yields since the last `yielded` report.
    std::uint64_t sleeps = 0;         ///< The thread's total of voluntary context switches. Valid if `has_sleeps`.
    /// The first argument of the system call just made, or -1. It may be a descriptor.
    std::int64_t call_argument = -1;
    std::uint64_t openmp_regions = 0;  ///< Regions opened since the last report.
    ThreadContext context{};
    std::uint16_t region = 0;
    std::uint16_t dropped = 0;  ///< How many reports before this one were lost because the queue was full.
    std::uint16_t kept = 0;
    std::uint16_t added = 0;
    Cause cause = Cause::event;
    base::Truncation truncation = base::Truncation::none;
    Depth depth = Depth::shallow;
    bool paused = false;
    bool has_sleeps = false;
    std::uint8_t overrun = 0;  ///< Periods of the perf event that passed while the previous sample was being taken.
};

}  // namespace mpisample::channel
