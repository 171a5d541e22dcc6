#pragma once

#include <cstdint>
#include <span>

#include "base/stack.hpp"
#include "channel/layout.hpp"

namespace mpisample::channel {

enum class Cause : std::uint8_t {
    event,         ///< The perf event overflowed in user code.
    user_tick,     ///< The CPU timer ran out in user code.
    kernel_tick,   ///< The CPU timer ran out in a system call or page fault, from which the thread is returning.
    yielded,       ///< The thread has its CPU back after giving it up in sched_yield.
    process_exit,  ///< The thread is about to end its process.
    thread_end,    ///< There is no stack.
};

/// What a thread tells the wrapper. Its stack is the outermost `kept` frames of the last report, then `added` more.
struct Report {
    std::int64_t time_ns = 0;
    std::int64_t cpu_ns = 0;     ///< The thread's CPU clock.
    std::int64_t system_ns = 0;  ///< Ticks in the kernel since these were last reported. Not read every time.
    std::int64_t user_ns = 0;    ///< The same for ticks in user code.
    std::int64_t tick_ns = 0;    ///< The interval of its CPU timer.
    std::int64_t yielded_ns = 0;
    std::uint64_t sleeps = 0;         ///< How often the thread has gone to sleep, ever, if it `has_sleeps`.
    std::int64_t call_argument = -1;  ///< The first of the system call that it is leaving, if any: maybe a descriptor.
    std::uint16_t region = 0;
    std::uint16_t context_size = 0;
    std::uint32_t dropped = 0;  ///< Reports before this one that found the queue full.
    std::uint16_t kept = 0;
    std::uint16_t added = 0;
    Cause cause = Cause::event;
    base::Truncation truncation = base::Truncation::none;
    bool paused = false;
    bool has_sleeps = false;
};

/// A slot's reports, from one writer to one reader. Neither ever waits.
class Queue {
public:
    Queue() = default;
    explicit Queue(QueueMemory* memory) : memory_(memory) {}

    QueueMemory* memory() const { return memory_; }

    /// `added` has the innermost frame first. False if the queue is full.
    bool push(Report report, std::span<const base::PackedFrame> added, const ThreadContext& context);

    /// Takes the next report and brings `stack`, which has the outermost frame first and room for max_stack_depth,
    /// up to date. False if there is none; a queue that was overwritten is emptied.
    bool pop(Report& report, std::span<base::PackedFrame> stack, std::uint32_t& depth, ThreadContext& context);

    std::uint64_t words_waiting() const;

private:
    QueueMemory* memory_ = nullptr;
};

}  // namespace mpisample::channel
