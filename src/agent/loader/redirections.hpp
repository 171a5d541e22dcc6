#pragma once

// Intercepts a program's calls to a library: to MPI, or to an OpenMP runtime.
//
// The agent does not export those functions' names, as a preloaded library usually would, since a program could then
// find functions that its own libraries lack. Instead it rewrites the library's dynamic symbol table in memory, before
// the library's constructors run, so that each name resolves to a stub of ours. From then on the dynamic linker returns
// the stub wherever it would have returned the function: for lazy binding, for libraries loaded later, and from dlsym.
// GOT entries and data pointers that it has already bound are rewritten to match.
//
// So the dynamic linker alone still decides who calls whom, with all its scopes, symbol versions and preloaded tools,
// and it keeps a library loaded exactly as long as it would without us. Calls through function pointers are seen too,
// and all pointers to a function still compare equal. Only dladdr could tell a stub from its function, so the agent
// interposes that.
//
// Rewriting only the callers' GOT entries was rejected. It has to guess what a lazy import will be bound to, and has to
// read all the code of a -fno-plt library to tell calls from other uses of a function's address.

#include <array>
#include <cstddef>
#include <cstdint>

#include "agent/loader/library_editor.hpp"
#include "arch/redirection_stubs.hpp"

namespace mpisample::agent {

struct Redirection;

/// Handles an intercepted call: it must call `Redirection::target`, and return its result.
using CallHandler = arch::CallResult (*)(arch::CallFrame& call, const Redirection& redirection);

/// How the calls of one function are intercepted. Assembly code relies on the offsets of the first three members.
struct Redirection {
    /// The stub jumps here, with the address of this Redirection in a register. Null while the stub is unused.
    void (*entry)();
    void* target;                        ///< The library's function.
    CallHandler handler;                 ///< Called by the usual `entry`, mpisample_call_handler.
    std::array<std::uintptr_t, 2> data;  ///< For the handler.
    const Elf64_Sym* symbol;
    const LoadedLibrary* library;
};
static_assert(sizeof(Redirection) == REDIRECTION_SIZE);

constexpr std::size_t most_redirected_libraries = 64;

/// Redirects functions of one library that has just been loaded. The destructor completes the job, by rewriting the
/// references that were already bound.
class Redirector {
public:
    /// `on_unload` is called with number() once the library is found to be gone, which may be long after.
    explicit Redirector(const LoadedLibrary& library, void (*on_unload)(std::size_t number) = nullptr);
    Redirector(const Redirector&) = delete;
    Redirector& operator=(const Redirector&) = delete;
    ~Redirector();

    /// False if there is no room for another library.
    explicit operator bool() const { return number_ < most_redirected_libraries; }

    /// An index below most_redirected_libraries that is unique among the libraries redirected at present.
    std::size_t number() const { return number_; }

    /// Only `entry`, `handler` and `data` of `redirection` are used. Aliases of one function share a stub if those are
    /// equal. It does nothing for a symbol that is not STT_FUNC, or once all stubs are in use.
    void redirect(const Elf64_Sym& symbol, Redirection redirection);

private:
    void update_references(const LoadedLibrary& user) const;

    const LoadedLibrary& library_;
    LibraryEditor editor_;
    std::size_t number_;
    std::size_t next_stub_ = 0;
    bool has_changed_ = false;
};

/// Frees the stubs of libraries that have been unloaded. Call it for each new library, before redirecting that one.
void forget_unloaded_libraries(const LoadedLibrary& newcomer);

/// The redirection of the function that has its stub or its own code at this address, or null.
const Redirection* find_redirection(std::uintptr_t address);

std::uintptr_t stub_of(const Redirection& redirection);

}  // namespace mpisample::agent
