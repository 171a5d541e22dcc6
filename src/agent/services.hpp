#pragma once

// What the sampling core of the agent and the tracer, which is linked into the same library, offer each other.

#include <cstdint>
#include <string_view>

#include "base/stack.hpp"
#include "channel/environment.hpp"

namespace mpisample::agent {

/// Connects to the wrapper if that has not happened yet: other libraries' constructors run before ours.
/// It does not allocate. False if nothing is being recorded.
bool connect();

/// The value that an environment variable had when the agent connected, or null. Variables that begin with
/// setting_prefix are handed on through every exec.
const char* setting(std::string_view name);
using channel::setting_prefix;

/// Names the calling thread to record::Recording::agent_thread(). Never reused, also across fork and exec.
/// Takes up a thread that the agent has not met. 0 if it cannot.
std::uint32_t thread_serial();

/// A code address in the form that record::Recording::agent_frame() reads. Fit for a signal handler.
base::PackedFrame locate(std::uintptr_t address);

/// The calling thread's samples carry this token from now on. 0 is outside all regions.
void set_region(std::uint32_t token);

/// For the whole process. Time that passes meanwhile is left out of the profile.
void set_sampling_paused(bool paused);

/// __longjmp_chk, which _FORTIFY_SOURCE makes of longjmp, aborts a jump down the stack unless the kernel says that
/// it leaves a signal stack. The kernel does not know the program's, so there the unchecked jump has to be taken.
bool is_on_programs_signal_stack();

/// Before any longjmp, which may restore a signal mask.
void prepare_jump(const void* buffer);

/// The tracer defines these, and the core calls them.
namespace hooks {

/// From the library's constructor, once connected.
void process_started();

/// In the child, whose only thread has a new serial by then.
void forked();

/// On a thread that is about to end, or that ends the process by exit() or _exit().
void thread_ending();

/// In the sampling signal handler: the return address that the program put at `slot`, which now holds `value`.
std::uintptr_t true_return_address(std::uintptr_t slot, std::uintptr_t value);

/// In the same handler: moves a thread that is in code which the library has generated to the place that it stands for.
void leave_generated_code(std::uintptr_t& pc, std::uintptr_t& sp);

}  // namespace hooks
}  // namespace mpisample::agent
