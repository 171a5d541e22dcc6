#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>

#include "channel/layout.hpp"

namespace mpisample::agent {

using channel::sampling_signal;

/// Has the wrapper look at the channel now, and not at its next round.
void wake_wrapper();

/// What sends one thread its sampling signals: a CPU timer, and from that timer's first signal a perf event, which
/// the wrapper holds. The timer then serves only the kernel's share. Both signal a thread only on its way back to user
/// code, so they interrupt no system call.
class Triggers {
public:
    enum class Source { event, timer, yield, exit, foreign };
    static Source source_of(const siginfo_t& info);

    /// For the calling thread, whose slot is live.
    void arm(channel::Slot& slot);

    /// A thread that ends takes its event along, and need not wait for the wrapper to close it.
    void disarm(bool thread_ends);

    /// For the whole process, from any of its threads.
    static void disarm_all_threads();

    /// In the child of a fork, which has inherited neither.
    void forget() { *this = {}; }

    /// Sends the calling thread a signal from Source::yield or Source::exit.
    void signal_now(Source source) const;

    bool has_event() const { return slot_ != nullptr && slot_->event == channel::EventState::open; }

    /// Call at each of the timer's signals. Beside the event it only looks for system time, and slows down while
    /// there is none.
    void note_tick();
    void note_system_time();

    /// A tick has found a system call. After a pause, the wrapper has to see its descriptor before that is closed.
    void note_call(std::int64_t argument, std::int64_t now_ns);

    /// The CPU time that one of the timer's signals stands for.
    std::int64_t tick_interval_ns() const;

    /// The event would outlive an exec, and signal a program that knows nothing of it.
    void begin_exec();
    void exec_failed();

    /// The time that the kernel's ticks have found this thread in user code and in the kernel.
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
