#pragma once

// The agent needs its own handler for the sampling signal, and needs that signal unblocked. The functions here hide
// both from the program, which still sees the actions and masks that it has set, and still gets its own signals.

#include <ucontext.h>

#include <csignal>

#include "agent/process/process.hpp"
#include "agent/sampling/sampled_thread.hpp"
#include "agent/sampling/signal_masks.hpp"

namespace mpisample::agent {

constexpr std::uint64_t signal_bit(int signal) {
    return std::uint64_t{1} << (signal - 1);
}

/// The two real-time signals that glibc reserves: for thread cancellation, and for applying setuid to all threads.
constexpr bool is_libcs_signal(int signal) {
    return signal == __SIGRTMIN || signal == __SIGRTMIN + 1;
}

/// Per-thread counters from which an interposed wait tells whose signal has interrupted it. See waiting_calls.cpp.
struct ThreadSignals {
    std::uint32_t calls_interrupted;  ///< How often our handler has found a system call failing with EINTR.
    std::uint32_t handlers_run;       ///< How often one of the program's handlers has run.
    std::uint64_t latest_handled;     ///< The bit of the signal last handled, until it is seen to be unblocked again.
};
extern constinit thread_local ThreadSignals thread_signals;

void install_sampling_handler();

/// Gives the signal back to the program. Call it once no more samples are sent.
void remove_sampling_handler();

inline bool is_sample(const siginfo_t& info) {
    return Triggers::source_of(info) != Triggers::Source::foreign;
}

/// Discards pending samples. The sampling signal must be really blocked. Returns true if a signal that is meant for the
/// program is pending, which is left so.
bool drop_pending_samples();

/// Logs that the program has received this signal, so that the wrapper does not forward its own copy of it.
void log_received_signal(const siginfo_t& info);

/// Whether the program has set the sampling signal to SIG_IGN, which a new program must inherit across exec.
bool ignores_sampling_signal();

/// sigaction() for the sampling signal, as the program sees it. Either pointer may be null.
void exchange_program_action(const struct sigaction* wanted, struct sigaction* previous);

/// Blocks or unblocks the sampling signal in the kernel, and returns whether it was blocked before.
bool mask_sampling_signal(int how);

/// If one of the program's signals interrupts a system call but ours is delivered first, the kernel restarts the call
/// because of our SA_RESTART. This makes the call fail with EINTR after all, if the other signal's action lacks that
/// flag.
void keep_call_interrupted(ucontext_t& context);

/// While this object lives, the kernel has the program's own mask and SIG_IGN for the sampling signal, so that an exec
/// inherits them.
class ProgramSignalState {
public:
    ProgramSignalState();
    ProgramSignalState(const ProgramSignalState&) = delete;
    ProgramSignalState& operator=(const ProgramSignalState&) = delete;
    ~ProgramSignalState();

private:
    RealMask mask_;
    bool ignored_ = false;
};

}  // namespace mpisample::agent
