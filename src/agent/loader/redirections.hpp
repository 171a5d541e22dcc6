#pragma once

// Steps into the calls that a program makes to a library: to MPI, or to an OpenMP runtime.
//
// The agent exports none of those names, since a program would then find functions that its libraries lack. Instead it
// changes the library's own symbol table, before the library's constructors run, so that each name stands for a stub
// of ours. From then on the dynamic linker hands out that stub wherever it would have handed out the function: to lazy
// imports, to later libraries and to dlsym. What it had bound before is changed to match.
//
// So the dynamic linker alone decides who calls whom, with all its scopes, versions and preloaded tools, and it keeps a
// library loaded exactly as long as it would without us. Calls through pointers are seen too, and all pointers to a
// function are still equal. Only dladdr could tell a stub from its function, and the agent answers that as before.
//
// The other way, changing only the callers' imports, has to guess what a lazy import will be bound to, and has to read
// all code of a -fno-plt library to tell its calls from its uses of an address.

#include <array>
#include <cstddef>
#include <cstdint>

#include "agent/loader/library_editor.hpp"
#include "arch/redirection_stubs.hpp"

namespace mpisample::agent {

struct Redirection;

/// Makes the call, by way of `Redirection::target`, and gives its result.
using CallHandler = arch::CallResult (*)(arch::CallFrame& call, const Redirection& redirection);

/// What becomes of the calls of one function. The stubs know the places of the first three members.
struct Redirection {
    /// Where the stub jumps, with the address of this in a register. Null while the stub is free.
    void (*entry)();
    void* target;                        ///< The library's function.
    CallHandler handler;                 ///< What the usual entry, mpisample_call_handler, calls.
    std::array<std::uintptr_t, 2> data;  ///< For the handler.
    const Elf64_Sym* symbol;
    const LoadedLibrary* library;
};
static_assert(sizeof(Redirection) == REDIRECTION_SIZE);

constexpr std::size_t most_redirected_libraries = 64;

/// Redirects functions of one library, which has just been loaded. All of them have changed once this is destroyed.
class Redirector {
public:
    /// `on_unload` is called with number() once the library is found to be gone, which may be long after.
    explicit Redirector(const LoadedLibrary& library, void (*on_unload)(std::size_t number) = nullptr);
    Redirector(const Redirector&) = delete;
    Redirector& operator=(const Redirector&) = delete;
    ~Redirector();

    /// False if there is no room for another library.
    explicit operator bool() const { return number_ < most_redirected_libraries; }

    /// No other library that is redirected at present has the same.
    std::size_t number() const { return number_; }

    /// Only `entry`, `handler` and `data` of `redirection` are used. Aliases with equal ones share a stub. A
    /// symbol that is no plain function is left alone, as are all once the stubs are used up.
    void redirect(const Elf64_Sym& symbol, Redirection redirection);

private:
    void update_references(const LoadedLibrary& user) const;

    const LoadedLibrary& library_;
    LibraryEditor editor_;
    std::size_t number_;
    std::size_t next_stub_ = 0;
    bool has_changed_ = false;
};

/// Frees the stubs of libraries that have been unloaded. Call it for each new library, before that is redirected.
void forget_unloaded_libraries(const LoadedLibrary& newcomer);

/// The redirection of the function that has its stub or its own code at this address, or null.
const Redirection* find_redirection(std::uintptr_t address);

std::uintptr_t stub_of(const Redirection& redirection);

}  // namespace mpisample::agent
