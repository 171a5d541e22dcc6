#pragma once

// The seam to the assembly code. No MPI function takes more than 16 arguments or a floating-point one, so one routine
// can pass on the arguments of any of them, in any language, and needs only their number.

#include <unwind.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace mpisample::agent_mpi {

using Word = std::uintptr_t;

/// Comes back in both result registers, so it carries an integer, a handle or the double of MPI_Wtime.
struct Result {
    Word integer;
    double real;
};

enum class Binding : std::uint16_t { c = 0, fortran = 1 };

/// One exported name. Its text follows it in memory.
struct Symbol {
    std::uint16_t index;
    std::uint16_t function;
    Binding binding;
    std::uint16_t stack_words;  ///< Of the caller's stack, only these may be read: a fibre's can end behind them.

    const char* name() const { return reinterpret_cast<const char*>(this + 1); }
};

constexpr std::size_t most_arguments = 16;
constexpr std::size_t few_arguments = 7;

/// Takes the arguments as if the program had called it.
using DirectEntry = Result (*)(Word, Word, Word, Word, Word, Word, Word);

/// The stack pointer before a call, and where that call returns to.
struct Caller {
    Word sp, return_address;
};

#pragma GCC visibility push(hidden)
extern "C" {

/// The entry points lie between these two.
void mpisample_mpi_entries_begin();
void mpisample_mpi_entries_end();

/// By symbol. An entry point jumps there, unless it is null.
extern std::atomic<DirectEntry> mpisample_mpi_direct_entries[];

/// Every other entry point calls this.
Result mpisample_mpi_dispatch(Word* arguments, const Symbol* symbol, Caller caller);

Result mpisample_mpi_invoke(void* target, const Word* arguments);

/// The same, but an exception that passes through calls mpisample_mpi_personality(), which needs no C++ runtime.
Result mpisample_mpi_invoke_outermost(void* target, const Word* arguments);
Result mpisample_mpi_invoke_outermost_with_few(void* target, const Word* arguments);
_Unwind_Reason_Code mpisample_mpi_personality(int version, _Unwind_Action actions);
}
#pragma GCC visibility pop

}  // namespace mpisample::agent_mpi
