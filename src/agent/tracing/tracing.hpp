#pragma once

// The interface of the tracer inside the program, to which MPI handlers, patched functions and regions report their
// calls. Every function here preserves errno and the vector and floating-point registers, and is async-signal-safe.

#include <cstddef>
#include <cstdint>

#include "agent/loader/loaded_library.hpp"
#include "base/stack.hpp"
#include "channel/caveat.hpp"
#include "format/trace_records.hpp"

namespace mpisample::agent::tracing {

/// The id of a traced function or region. It is the same in all processes of a rank.
enum class Function : std::uint64_t { none = 0 };

/// One call between enter() and leave().
enum class Call : std::uint64_t { none = 0 };

/// The function that starts at `entry`, as agent::locate() gave it.
constexpr Function function_at(base::PackedFrame entry) {
    return static_cast<Function>(entry.bits());
}

/// The id of a function that is known by name. This is slow, so keep the result. Returns Function::none if the user's
/// rules exclude the function, or nothing is being recorded.
Function function_named(format::FunctionKind kind, const char* name, std::size_t length);

/// `return_address` is the call site to record, or 0. Gives Call::none if the call will not be timed: for
/// Function::none, during a pause, and where it can only be counted.
Call enter(Function function, std::uintptr_t return_address = 0);

/// Ends the call, and those inside it that an exception or longjmp left open. Does nothing for Call::none, or for a
/// call that has ended or is another thread's.
void leave(Call call);

/// Counts a call whose end will not be seen. False if it was not counted, as during a pause.
bool count_untimed(Function function);

void add_caveat(channel::Caveat caveat);

constexpr std::size_t max_attachment = 4096;

/// Appends bytes to the payload of an open call. A call with a payload is never folded, nor dropped for being too short
/// or too deep. Returns false if the bytes will not reach the file.
bool attach(Call call, const void* bytes, std::size_t size);

/// attach() and then leave() at the time `now`, but faster. It reads whole words, so `bytes` has to be padded to a
/// multiple of 8.
void leave(Call call, const void* bytes, std::size_t size, std::uint64_t now);

/// These call the CallTree methods of the same names. counts_mpi_calls() must have returned true for the thread.
std::uint32_t add_counted(Function function, std::uintptr_t return_address);
bool attach_to_counted(const void* bytes, std::size_t size);
void keep_counted(std::uint32_t node, std::uint64_t start, std::uint64_t end, const void* bytes, std::size_t size);

/// The location of the call instruction before a return address on this thread's stack. It sees through thunks.
base::PackedFrame locate_caller(std::uintptr_t return_address);

/// False during a pause, and outside --delay and --duration.
bool is_recording();

/// Tracing pauses, in the whole process, while any of these holds. A call that is open is still timed to its end.
enum class PauseReason : std::uint8_t { mpi_pcontrol = 1, program = 2, seccomp = 4 };
void set_paused(PauseReason reason, bool paused);

/// Publishes the calling thread's timeline to the wrapper, so that the file's next flush includes it.
void flush();

/// Defined in patching/, or in without_patching.cpp.
namespace patch_hooks {

/// `has_not_run` is true if no thread can have run any of the library's code yet.
void library_loaded(const LoadedLibrary& library, bool has_not_run);

/// See the functions of the same names in agent::hooks.
void jumping_to(std::uintptr_t stack_pointer);
void thread_ending();

}  // namespace patch_hooks

}  // namespace mpisample::agent::tracing
