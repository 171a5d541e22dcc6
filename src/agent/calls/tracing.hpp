#pragma once

// The tracer inside the program: what the MPI wrappers, the patched functions and the regions report their calls to.
// All of it keeps errno, is fit for a signal handler, and leaves the vector and x87 registers as they were.

#include <cstddef>
#include <cstdint>

#include "agent/loader/loaded_library.hpp"
#include "base/stack.hpp"
#include "channel/caveat.hpp"
#include "format/trace_records.hpp"

namespace mpisample::agent::tracing {

/// Something whose calls are traced. It means the same in all processes of a rank.
enum class Function : std::uint64_t { none = 0 };

/// One call between enter() and leave().
enum class Call : std::uint64_t { none = 0 };

/// The function that starts at `entry`, as agent::locate() gave it.
constexpr Function function_at(base::PackedFrame entry) {
    return static_cast<Function>(entry.bits());
}

/// Slow, so keep the result. Function::none if the user's rules leave it out, or nothing is being recorded.
Function function_named(format::FunctionKind kind, const char* name, std::size_t length);

/// `return_address` is the call site to record, or 0. Gives Call::none if the call will not be timed: for
/// Function::none, during a pause, and where it can only be counted.
Call enter(Function function, std::uintptr_t return_address = 0);

/// Ends the call, and those inside it that an exception or longjmp left open. Does nothing for Call::none, or for a
/// call that has ended or is another thread's.
void leave(Call call);

/// Counts a call whose end will not be seen. False if it was not counted, as during a pause.
bool count_untimed(Function function);

void add_caveat(tracer::Caveat caveat);

constexpr std::size_t max_attachment = 4096;

/// Appends bytes to the payload of an open call, which is then neither folded nor left out for its length or depth.
/// False if they will not reach the file.
bool attach(Call call, const void* bytes, std::size_t size);

/// attach() and then leave() at the time `now`, but faster. It reads whole words, so `bytes` has to be padded to a
/// multiple of 8.
void leave(Call call, const void* bytes, std::size_t size, std::uint64_t now);

/// As the functions of CallTree with these names, for a thread that counts_mpi_calls().
std::uint32_t add_counted(Function function, std::uintptr_t return_address);
bool attach_to_counted(const void* bytes, std::size_t size);
void keep_counted(std::uint32_t node, std::uint64_t start, std::uint64_t end, const void* bytes, std::size_t size);

/// The call before a return address that the thread has on its stack.
base::PackedFrame locate_caller(std::uintptr_t return_address);

/// False during a pause, and outside --delay and --duration.
bool is_recording();

/// Tracing pauses, in the whole process, while any of these holds. A call that is open is still timed to its end.
enum class PauseReason : std::uint8_t { mpi_pcontrol = 1, program = 2, seccomp = 4 };
void set_paused(PauseReason reason, bool paused);

/// Hands the calling thread's timeline to the wrapper, so that the next flush of the file holds it.
void flush();

/// The patching of functions defines these.
namespace patch_hooks {

/// `has_not_run` if no thread can have run any of its code yet.
void library_loaded(const LoadedLibrary& library, bool has_not_run);

/// As the agent::hooks of the same names.
void jumping_to(std::uintptr_t stack_pointer);
void thread_ending();

}  // namespace patch_hooks

}  // namespace mpisample::agent::tracing
