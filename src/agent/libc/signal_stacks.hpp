#pragma once

// The kernel knows only the agent's signal stack. The program's may be tiny, shared between threads or long freed,
// none of which matters until a signal lands on it. The program's handlers are moved to the stack they would have had.

#include <csignal>

#include "agent/sampling/sampled_thread.hpp"

namespace mpisample::agent {

/// On the thread itself, at its start and its end. The latter is false if our stack is still in use.
void install_signal_stack(SampledThread& thread);
bool remove_signal_stack(SampledThread& thread);

/// From a handler of ours that the kernel has called with all signals blocked.
void run_program_handler(const struct sigaction& action, int signal, siginfo_t* info, ucontext_t* context);

/// sigaction() and sigaltstack() as the program sees them. `action` and `previous` may be the same.
int change_action(int signal, const struct sigaction* action, struct sigaction* previous);
int change_signal_stack(const stack_t* stack, stack_t* previous);

/// Has the kernel call the program's handlers itself, from now on.
void remove_relays();

/// Whether the caller runs on the signal stack that the program has asked for.
bool is_on_programs_signal_stack();

/// Whether a handler that was set behind our back could have run unseen.
bool has_unknown_handler();

inline bool is_handler(sighandler_t handler) {
    return handler != SIG_DFL && handler != SIG_IGN;
}

}  // namespace mpisample::agent
