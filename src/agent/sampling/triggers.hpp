#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>

#include "channel/layout.hpp"

namespace mpisample::agent {

using channel::sampling_signal;

/// The sources of one thread's sampling signals.
///
/// A thread starts with a POSIX CPU timer. At that timer's first signal it asks the wrapper to open a perf event, which
/// samples its user code from then on. The event cannot sample the kernel without privilege, so the timer keeps running
/// to find the stacks of system time. Both signal a thread only as it returns to user mode, so neither interrupts a
/// system call. A "tick" is one signal of the timer, which can expire only at a timer tick of the kernel.
class Triggers {
public:
    enum class Source { event, timer, yield, exit, foreign };
    static Source source_of(const siginfo_t& info);

    /// Starts the triggers for the calling thread, whose slot must be live.
    void arm(channel::Slot& slot);

    /// If `thread_ends`, the perf event ends with the thread, so there is no need to wait for the wrapper to close it.
    void disarm(bool thread_ends);

    /// For the whole process, from any of its threads.
    static void disarm_all_threads();

    /// For the child of a fork, which inherits neither the timer nor the event.
    void forget() { *this = {}; }

    /// Sends the calling thread a signal from Source::yield or Source::exit.
    void signal_now(Source source) const;

    bool has_event() const { return slot_ != nullptr && slot_->event == channel::EventState::open; }

    /// Call it at each of the timer's signals. Once the perf event is open, the timer only has to find system time, so
    /// it slows down while there is none.
    void note_tick();
    void note_system_time();

    /// Call it when a tick has found a system call. If the argument may be a descriptor, and is the first in a while,
    /// the wrapper is woken to look up its file before the program closes it.
    void note_call(std::int64_t argument, std::int64_t now_ns);

    /// The CPU time that one of the timer's signals stands for.
    std::int64_t tick_interval_ns() const;

    /// Closes the perf event, which would survive an exec and signal a program that knows nothing of it.
    void begin_exec();
    void exec_failed();

    /// The thread's user and system time, as the kernel's tick-based accounting has them.
    struct Ticks {
        std::int64_t user_ns = 0, system_ns = 0;
    };
    static Ticks ticks();

private:
    void start_timer();
    void set_timer(std::int64_t first_ns);
    void adjust_timer();
    void ask_for_event();
    void await_event();
    void give_up_event();

    channel::Slot* slot_ = nullptr;
    std::int64_t interval_ns_ = 0;
    std::uint32_t quiet_ticks_ = 0;
    int timer_ = -1;
    std::int64_t last_descriptor_ns_ = 0;
};

}  // namespace mpisample::agent
