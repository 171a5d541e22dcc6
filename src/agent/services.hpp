#pragma once

// What the sampling core of the agent and the tracer, which is linked into the same library, offer each other.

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

/// The calling thread's slot, which is its own until it is gone. Takes up a thread that the agent has not met. Null if
/// it cannot. The child of a fork has another slot, and the child of a vfork is given its parent's.
channel::Slot* thread_slot();

/// For a process that is known to have a copy of its parent's memory, and may not have run the handlers of fork.
void continue_in_child();

/// A code address as a frame that the wrapper can read. Fit for a signal handler.
base::PackedFrame locate(std::uintptr_t address);

/// Whether a stack pointer lies on the calling thread's own stack, with room below it for the agent's larger work. A
/// fibre's stack may be tiny.
bool has_stack_room(std::uintptr_t sp);

struct FurtherCaller {
    base::PackedFrame frame{0, 0};
    std::uintptr_t slot = 0;  ///< Where its return address lies.
};

/// Unwinds the calling thread, which must have stack room. Gives the number of callers that it has found beyond the
/// frame whose stack pointer is `sp`, innermost first. It may change the vector registers.
std::size_t read_further_callers(std::uintptr_t sp, std::span<FurtherCaller> callers);

/// The same as locate() for a function that has only a name. It hashes both texts, so keep the module number of a
/// frequent one. If the label cannot be entered, the frame is that of anonymous code. It may change the vector
/// registers.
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

/// In the sampling signal handler: the return address that the program put at `slot`, which now holds `value`.
std::uintptr_t true_return_address(std::uintptr_t slot, std::uintptr_t value);

/// In the same handler: moves a thread that is in code which the library has generated to the place that it stands for.
void leave_generated_code(std::uintptr_t& pc, std::uintptr_t& sp);

}  // namespace hooks
}  // namespace mpisample::agent
