#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>

namespace mpisample::agent {

/// Its default action is to do nothing, so one that outlives the agent's handler, as across exec, is harmless. It
/// does not queue, so it cannot overflow into SIGIO. Hardly any program uses it, and those that do still can.
constexpr int sampling_signal = SIGURG;

/// What sends one thread its sampling signals: a perf event for user code, and a CPU timer for the kernel's share.
/// Both signal a thread only on its way back to user code, so they interrupt no system call.
class Triggers {
public:
    enum class Source { event, timer, yield, foreign };
    static Source source_of(const siginfo_t& info);

    /// For the calling thread.
    void arm(pid_t tid);
    void disarm();

    /// In the child of a fork, which has inherited neither.
    void forget();

    /// Sends the calling thread a signal from Source::yield.
    void signal_yield() const;

    bool has_event() const { return page_ != 0 || fd_ >= 0; }
    bool has_timer() const { return timer_ >= 0; }

    /// Call at each of the event's signals. The first period has a random length, or short threads would lose half
    /// a period on average.
    void keep_pace();

    /// Slows the event's signals down, until resume_pace().
    void signal_every(std::uint64_t periods);
    void resume_pace();

    /// At least a period, and at most once in a tick.
    void set_timer_interval(std::int64_t interval_ns);

    /// The time that the kernel's ticks have found this thread in user code and in the kernel.
    static std::int64_t user_ticks_ns();
    static std::int64_t system_ticks_ns();

private:
    void replace_event(std::uint64_t period);
    void hold_event(long fd);
    void close_event();
    void start_timer();

    pid_t tid_ = 0;
    long page_ = 0;
    long fd_ = -1;
    std::uint64_t event_id_ = 0;
    std::int64_t timer_interval_ns_ = 0;
    int timer_ = -1;
    bool in_first_period_ = false;
};

}  // namespace mpisample::agent
