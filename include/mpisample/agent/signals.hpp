#pragma once

// The agent needs one signal's handler, and that signal unblocked. The program goes on seeing and
// getting what it has asked for.

#include <ucontext.h>

#include <csignal>

#include "mpisample/agent/sampled_thread.hpp"

// libc's second name for sigaction, which sanitizers leave alone. ThreadSanitizer would delay our signals.
extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*) noexcept;

namespace mpisample::agent {

void install_sampling_handler();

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
    bool blocked_ = false;
    bool ignored_ = false;
};

}  // namespace mpisample::agent
