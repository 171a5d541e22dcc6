#pragma once

#include <cstdint>

#include "agent/mpi/abi.hpp"
#include "agent/mpi/function.hpp"
#include "arch/redirection_stubs.hpp"

namespace mpisample::agent::mpi {

using Result = arch::CallResult;
using Invoker = arch::Invoker*;

/// An intercepted call of one of MPI's C functions, before it is passed on to the library.
struct Invocation {
    const Function& function;
    void* target;
    Word* arguments;
    Invoker invoke;
    bool is_outermost;  ///< It is the program's own call, or the C call that a Fortran binding or a tool makes for it.
};

/// A handler's view of an Invocation. An invalid argument must fail just as it would without us. So a handler
/// dereferences no null pointer before run(), and asks MPI about a handle only after run() has succeeded.
///
/// Do not let a Call's address escape: not to a function that is not inlined, nor into an object that MPI gets a
/// pointer to. The compiler would have to assume that run() changes it, and could no longer resolve the argument
/// positions of a frequent function at compile time.
class Call {
public:
    Call(const Invocation& invocation, const Abi& library) : abi(library), invocation_(invocation) {}

    const Abi& abi;

    const Function& function() const { return invocation_.function; }
    bool is_outermost() const { return invocation_.is_outermost; }

    /// Passes the call on. True for MPI_SUCCESS.
    bool run() { return run(invoker()); }

    Invoker invoker() const { return invocation_.invoke; }

    bool run(Invoker invoke) {
        result_ = invoke(invocation_.target, invocation_.arguments);
        return static_cast<int>(result_.integer) == 0;
    }

    Result result() const { return result_; }

    /// The MPI error class of the result. Only for a run() that failed.
    int error_class() const {
        int found = 0;
        abi.query.error_class(static_cast<int>(result_.integer), &found);
        return found;
    }

    bool has(Arg name) const { return function().signature.has(name); }
    Word word(Arg name) const { return invocation_.arguments[function().signature.position(name)]; }
    int integer(Arg name) const { return static_cast<int>(word(name)); }
    Handle handle(Arg name) const { return abi.handle(word(name)); }

    template <typename Value = void>
    const Value* pointer(Arg name) const {
        return reinterpret_cast<const Value*>(word(name));
    }

    /// The handle that an argument points to, or 0 for a null pointer.
    Handle handle_behind(Arg name) const { return word(name) != 0 ? abi.handle_at(pointer(name)) : 0; }

    std::int64_t count(Arg name) const {
        return function().large_counts ? static_cast<std::int64_t>(word(name)) : integer(name);
    }

    std::int64_t count_at(Arg name, int index) const {
        return function().large_counts ? pointer<std::int64_t>(name)[index] : pointer<int>(name)[index];
    }

    std::uint64_t bytes(Arg count_name, Arg type_name) const { return abi.bytes(count(count_name), handle(type_name)); }

    /// Whether an MPI_Test or MPI_Iprobe call, or one of their variants, has set its flag to false.
    bool found_nothing() const { return has(Arg::flag) && *pointer<int>(Arg::flag) == 0; }

    bool gives_request() const { return has(Arg::request) || has(Arg::persistent); }

    bool ignores_status() const { return has(Arg::status) && word(Arg::status) == abi.status_ignore; }

    void replace_status(StatusSpace* space) const {
        invocation_.arguments[function().signature.position(Arg::status)] = reinterpret_cast<Word>(space);
    }

private:
    Invocation invocation_;
    Result result_ = {};
};

}  // namespace mpisample::agent::mpi
