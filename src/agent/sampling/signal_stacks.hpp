#pragma once

// Virtualises the alternate signal stack.
//
// Samples run on an alternate stack of the agent's, and that is the only one the kernel knows. The program's own cannot
// be used: it may be tiny, shared between threads or long freed, which does no harm as long as no signal is delivered
// on it. So sigaltstack() only records the program's stack, and the program's handlers are called through "relays". A
// relay moves the kernel's signal frame to the stack on which the handler would have run without the agent.

#include <csignal>

#include "agent/sampling/sampled_thread.hpp"

namespace mpisample::agent {

/// Call these on the thread itself, at its start and its end. The second returns false if our stack is still in use.
void install_signal_stack(SampledThread& thread);
bool remove_signal_stack(SampledThread& thread);

/// Enters the program's handler with the stack and mask that it expects. Call it only from a handler of ours that the
/// kernel has invoked with all signals blocked.
void run_program_handler(const struct sigaction& action, int signal, siginfo_t* info, ucontext_t* context);

/// sigaction() and sigaltstack() as the program sees them. `action` and `previous` may be the same.
int change_action(int signal, const struct sigaction* action, struct sigaction* previous);
int change_signal_stack(const stack_t* stack, stack_t* previous);

/// Installs the program's handlers directly, in place of the relays.
void remove_relays();

/// Whether the caller runs on the signal stack that the program has asked for.
bool is_on_programs_signal_stack();

/// Whether some handler has no relay, as after a raw system call, and so could run without the agent noticing.
bool has_unknown_handler();

inline bool is_handler(sighandler_t handler) {
    return handler != SIG_DFL && handler != SIG_IGN;
}

}  // namespace mpisample::agent
