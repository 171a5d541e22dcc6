#pragma once

// The interface between the agent's sampling core and its tracer, which are linked into the same library.

#include <cstdint>
#include <span>
#include <string_view>

#include "base/module.hpp"
#include "base/stack.hpp"
#include "channel/environment.hpp"
#include "channel/layout.hpp"

namespace mpisample::agent {

/// Connects to the wrapper if that has not happened yet: some code can run before the agent's start.
/// It does not allocate. False if nothing is being recorded.
bool connect();

/// The value that an environment variable had when the agent connected, or null. Variables that begin with
/// setting_prefix are handed on through every exec.
const char* setting(std::string_view name);
using channel::setting_prefix;

/// The calling thread's slot in the channel, which stays its own until it is gone. A thread that the agent has not seen
/// yet is registered now. Null if that fails. The child of a fork gets a new slot, and the child of a vfork is given
/// its parent's.
channel::Slot* thread_slot();

/// Sets the agent up in a forked child. It may be called again, for a fork that bypassed the pthread_atfork handlers.
/// The child must have its own copy of the memory, so it is not for vfork.
void continue_in_child();

/// Converts a code address to a module number and an address in that module's file. It is async-signal-safe.
base::PackedFrame locate(std::uintptr_t address);

/// Whether a stack pointer lies on the calling thread's own stack, with room below it for the agent's larger work. A
/// fibre's stack may be tiny.
bool has_stack_room(std::uintptr_t sp);

struct FurtherCaller {
    base::PackedFrame frame{0, 0};
    std::uintptr_t slot = 0;  ///< The stack address that holds the return address into this caller.
};

/// Unwinds the calling thread, and fills `callers` with the frames outside the one whose stack pointer is `sp`,
/// innermost first. Returns their number. has_stack_room() must hold. It may change the vector registers.
std::size_t read_further_callers(std::uintptr_t sp, std::span<FurtherCaller> callers);

/// Like locate(), for a function that has a name but no address. It hashes both strings, so cache the module number of
/// a frequent one. If the table of labels is full, it returns an anonymous frame. It may change the vector registers.
base::PackedFrame label_frame(base::ModuleKind kind, std::string_view name, std::string_view file, std::uint32_t line);

/// The calling thread's samples carry this token from now on. 0 is outside all regions.
void set_region(std::uint32_t token);

/// For the whole process. Time that passes meanwhile is left out of the profile.
void set_sampling_paused(bool paused);

/// The tracer defines these, and the core calls them.
namespace hooks {

/// At the agent's start, once connected.
void process_started();

/// In the child, whose only thread has a new slot by then.
void forked();

/// On a thread that is about to end, or that ends the process by exit() or _exit().
void thread_ending();

/// Before a longjmp, which resumes at this stack pointer.
void jumping_to(std::uintptr_t stack_pointer);

/// For the unwinder: given the `value` at the stack address `slot`, returns the program's own return address. They
/// differ where `value` points into a thunk.
std::uintptr_t true_return_address(std::uintptr_t slot, std::uintptr_t value);

/// For the unwinder: if `pc` is in one of our stubs or thunks, changes `pc` and `sp` to the matching point in the
/// program's own code.
void leave_generated_code(std::uintptr_t& pc, std::uintptr_t& sp);

}  // namespace hooks
}  // namespace mpisample::agent
