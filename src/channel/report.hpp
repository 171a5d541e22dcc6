#pragma once

#include <cstdint>

#include "base/stack.hpp"
#include "channel/context.hpp"
#include "unwind/depth_budget.hpp"

namespace mpisample::channel {

enum class Cause : std::uint8_t {
    event,         ///< The perf event overflowed in user code.
    user_tick,     ///< The CPU timer ran out in user code.
    kernel_tick,   ///< The CPU timer ran out in a system call or page fault, from which the thread is returning.
    yielded,       ///< The thread has its CPU back after giving it up in sched_yield.
    process_exit,  ///< The thread is about to end its process.
    thread_end,    ///< There is no stack.
};

/// See unwind::DepthBudget.
enum class Depth : std::uint8_t {
    shallow,
    deep,
    deep_unread,  ///< It has no stack of its own. The last deep one of the same activity stands for it.
};

constexpr unwind::Activity activity_of(Cause cause) {
    if (cause == Cause::event || cause == Cause::user_tick) return unwind::Activity::user_code;
    return cause == Cause::yielded ? unwind::Activity::yielding : unwind::Activity::kernel;
}

/// The most system time that leaving the CPU and coming back take. It is a few microseconds on bare metal, and up to
/// this in a virtual machine.
constexpr std::int64_t dearest_switch_ns = 50'000;

/// What a thread tells the wrapper. Its stack is the outermost `kept` frames of the last report, then `added` more.
struct Report {
    std::int64_t time_ns = 0;
    std::int64_t cpu_ns = 0;     ///< The thread's CPU clock.
    std::int64_t system_ns = 0;  ///< Ticks in the kernel since these were last reported. Not read every time.
    std::int64_t user_ns = 0;    ///< The same for ticks in user code.
    std::int64_t tick_ns = 0;    ///< The interval of its CPU timer.
    std::int64_t yielded_ns = 0;
    std::int64_t yields_cost_ns = 0;   ///< The most CPU time that the yields since the last such report can have taken.
    std::uint64_t sleeps = 0;          ///< How often the thread has gone to sleep, ever, if it `has_sleeps`.
    std::int64_t call_argument = -1;   ///< The first of the system call that it is leaving, if any: maybe a descriptor.
    std::uint64_t openmp_regions = 0;  ///< Opened since the last report.
    ThreadContext context{};
    std::uint16_t region = 0;
    std::uint16_t dropped = 0;  ///< Reports before this one that found the queue full.
    std::uint16_t kept = 0;
    std::uint16_t added = 0;
    Cause cause = Cause::event;
    base::Truncation truncation = base::Truncation::none;
    Depth depth = Depth::shallow;
    bool paused = false;
    bool has_sleeps = false;
    std::uint8_t overrun = 0;  ///< Periods of the event that passed while the sample before this one was taken.
};

}  // namespace mpisample::channel
