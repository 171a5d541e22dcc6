#pragma once

// The stubs that replace redirected functions, in redirection_stubs.S. See agent/loader/redirections.hpp for their
// purpose. The assembly files include this header too.

#define REDIRECTION_COUNT 8192
#define REDIRECTION_STUB_SIZE 16

// The layout of agent::Redirection, whose first member is where its stub jumps.
#define REDIRECTION_SIZE 56
#define REDIRECTION_TARGET 8
#define REDIRECTION_HANDLER 16

#ifndef __ASSEMBLER__

#include <cstddef>
#include <cstdint>

#include "arch/cpu.hpp"

namespace mpisample::arch {

/// The arguments of an intercepted call, as saved directly below the caller's stack pointer. The function must have no
/// floating-point arguments.
struct CallFrame {
    std::uintptr_t in_registers[register_arguments];
    std::uintptr_t unused;
    std::uintptr_t return_address;

    /// Read only the arguments that the function has: a fibre's stack can end right after them.
    std::uintptr_t argument(std::size_t index) const {
        // Volatile, so that two reads are not merged: a load that spans two recent stores stalls the CPU.
        const volatile std::uintptr_t& word =
            index < register_arguments ? in_registers[index] : callers_stack()[index - register_arguments];
        return word;
    }

    const std::uintptr_t* callers_stack() const { return reinterpret_cast<const std::uintptr_t*>(this + 1); }
};

/// Both result registers, so it carries an integer, a pointer or the bits of a double.
struct CallResult {
    std::uintptr_t integer, real;
};

/// Calls `function` with the first words of `arguments`.
using Invoker = CallResult(void* function, const std::uintptr_t* arguments);

constexpr std::size_t most_arguments = 16;
constexpr std::size_t few_arguments = 7;

}  // namespace mpisample::arch

#pragma GCC visibility push(hidden)
extern "C" {

/// Stub N jumps to mpisample_redirections[N].entry, with the address of that Redirection in a scratch register.
void mpisample_redirection_stubs();

/// The usual entry. It calls the redirection's handler with a CallFrame.
void mpisample_call_handler();

/// Passes most_arguments words.
mpisample::arch::Invoker mpisample_invoke;

/// These pass most_arguments and few_arguments words. An exception that unwinds through them calls
/// mpisample_mpi_personality(), so the agent learns of it without a C++ runtime.
mpisample::arch::Invoker mpisample_invoke_watched, mpisample_invoke_watched_with_few;
}
#pragma GCC visibility pop

#endif
