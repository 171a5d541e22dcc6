#pragma once

// The agent needs one signal's handler, and that signal unblocked. The program goes on seeing and
// getting what it has asked for.

#include <ucontext.h>

#include <csignal>

#include "agent/libc/signal_masks.hpp"
#include "agent/sampling/sampled_thread.hpp"

namespace mpisample::agent {

constexpr std::uint64_t signal_bit(int signal) {
    return std::uint64_t{1} << (signal - 1);
}

/// Those for cancellation and for setuid in all threads.
constexpr bool is_libcs_signal(int signal) {
    return signal == __SIGRTMIN || signal == __SIGRTMIN + 1;
}

/// What signals have done on one thread.
struct ThreadSignals {
    std::uint32_t calls_interrupted;  ///< How often our handler has found a system call failing with EINTR.
    std::uint32_t handlers_run;       ///< The program's.
    std::uint64_t latest_handled;     ///< That signal's bit, until it is seen to be unblocked again.
};
extern constinit thread_local ThreadSignals thread_signals;

void install_sampling_handler();

/// Gives the signal back to the program. Call it once no more samples are sent.
void remove_sampling_handler();

inline bool is_sample(const siginfo_t& info) {
    return Triggers::source_of(info) != Triggers::Source::foreign;
}

/// With the sampling signal really blocked. True if one that is meant for the program stays pending.
bool drop_pending_samples();

/// The program has got this signal, so the wrapper need not pass on a copy from the same sender.
void give_receipt(const siginfo_t& info);

/// True if the program has asked for SIG_IGN, which outlives an exec.
bool ignores_sampling_signal();

/// What the program wants done with the sampling signal. Either pointer may be null.
void exchange_program_action(const struct sigaction* wanted, struct sigaction* previous);

/// Really blocks or unblocks the sampling signal, and says whether it was blocked.
bool mask_sampling_signal(int how);

class AllSignalsBlocked {
public:
    AllSignalsBlocked();
    AllSignalsBlocked(const AllSignalsBlocked&) = delete;
    AllSignalsBlocked& operator=(const AllSignalsBlocked&) = delete;
    ~AllSignalsBlocked();

private:
    std::uint64_t mask_before_ = 0;
};

/// When another signal has woken a system call and ours is delivered first, the kernel restarts the call by our
/// flags. This makes it fail as the other signal's handler has asked.
void keep_call_interrupted(ucontext_t& context);

/// While it lives, the mask and disposition that an exec hands on are the program's.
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
