// Every redirected MPI call arrives here, from C or Fortran.
//
// One call by the program can pass through several redirected functions: a Fortran binding, a PMPI tool, a layer that
// translates between ABIs, and finally MPI's C function. Only the thread's outermost call is counted and timed. Its
// arguments are read at the first C entry point of the same function in an MPI of a known ABI, since handles and
// MPI_IN_PLACE have been converted by then.

#include "agent/mpi/dispatch.hpp"

#include <unwind.h>

#include <bit>
#include <cstring>

#include "agent/mpi/function_table.hpp"
#include "agent/mpi/handlers.hpp"
#include "agent/mpi/mpi.hpp"
#include "agent/mpi/open_call.hpp"
#include "agent/mpi/shared_state.hpp"

namespace mpisample::agent::mpi {
namespace {

using agent::Redirection;
using arch::CallFrame;

/// The contents of Redirection::data for an MPI function.
struct Callee {
    const Abi* abi;  ///< Null where the arguments cannot be read.
    std::uint32_t function;
    std::uint32_t argument_count;
};

using Observer = decltype(&observe_any);

/// All three are indexed like `functions`.
constinit tracing::Function traced_functions[std::size(functions)] = {};
constinit std::atomic<tracing::Function> counted_functions[std::size(functions)] = {};
constinit Observer observers[std::size(functions)] = {};

struct OutermostCall {
    Word callers_sp = 0;                ///< The caller's stack pointer, or 0 outside MPI.
    const Function* awaited = nullptr;  ///< If the arguments were unreadable, the function whose C call is to come.
    bool was_read_nested = false;
};
constinit thread_local OutermostCall outermost;

void end_outermost_call() {
    open_call.end(std::exchange(outermost, {}).was_read_nested);
}

/// Interns a function's name. That is left until its first call, since a program uses few of MPI's functions.
[[gnu::noinline]] tracing::Function name_counted(std::size_t function) {
    const char* const name = functions[function].name;
    return counted_functions[function] =
               tracing::function_named(format::FunctionKind::counted_mpi, name, std::strlen(name));
}

Word callers_sp_of(const CallFrame& frame) {
    return reinterpret_cast<Word>(frame.callers_stack());
}

/// Times the thread's outermost call, which `pass_on` makes.
template <typename PassOn>
Result run_outermost(std::size_t function, const CallFrame& frame, const Function* awaited, PassOn pass_on) {
    outermost = {callers_sp_of(frame), awaited};
    const tracing::Function counted = counted_functions[function].load(std::memory_order_relaxed);
    // A local call's site is only its direct caller: the chain of callers matters only for calls that can wait.
    open_call.begin(traced_functions[function], counted != tracing::Function::none ? counted : name_counted(function),
                    frame.return_address, may_end_turn(functions[function].role) ? callers_sp_of(frame) : 0);
    const Result result = pass_on();
    if (outermost.callers_sp == callers_sp_of(frame)) end_outermost_call();
    return result;
}

/// A call from within MPI, a PMPI tool or a callback.
Result run_nested(const Callee& callee, void* target, Word* arguments) {
    const Function& function = functions[callee.function];
    if (callee.abi == nullptr) return mpisample_invoke(target, arguments);
    const bool has_arguments = outermost.awaited != nullptr && outermost.awaited->family == function.family;
    if (!has_arguments && !frees_a_handle(function.role)) return mpisample_invoke(target, arguments);
    if (has_arguments) outermost = {outermost.callers_sp, nullptr, true};
    return observers[callee.function]({function, target, arguments, mpisample_invoke, has_arguments}, *callee.abi);
}

[[gnu::noinline]] Result handle_any(CallFrame& frame, const Redirection& redirection) {
    const auto callee = std::bit_cast<Callee>(redirection.data);
    Word arguments[arch::most_arguments];
    for (std::size_t index = 0; index < callee.argument_count; ++index) arguments[index] = frame.argument(index);
    if (outermost.callers_sp != 0) {
        if (callers_sp_of(frame) < outermost.callers_sp) return run_nested(callee, redirection.target, arguments);
        end_outermost_call();  // The earlier call was left by a jump that we did not see, such as setcontext.
    }

    const Function& function = functions[callee.function];
    const bool has_role = function.role != Role::none;
    const bool is_readable = has_role && callee.abi != nullptr;
    return run_outermost(callee.function, frame, has_role && !is_readable ? &function : nullptr, [&] {
        if (!is_readable) return mpisample_invoke_watched(redirection.target, arguments);
        return observers[callee.function]({function, redirection.target, arguments, mpisample_invoke_watched, true},
                                          *callee.abi);
    });
}

/// Handlers specialised for one frequent function. The argument positions become constants, and the events stay in
/// registers.
template <std::size_t index>
struct FrequentFunction {
    static constexpr std::size_t argument_count = functions[index].signature.size();

    [[gnu::flatten]] static Result observe(const Invocation& call, const Abi& abi) {
        return observe_any({functions[index], call.target, call.arguments, call.invoke, call.is_outermost}, abi);
    }

    [[gnu::flatten]] static Result handle(CallFrame& frame, const Redirection& redirection) {
        if (outermost.callers_sp != 0) return handle_any(frame, redirection);
        Word arguments[arch::most_arguments];
        for (std::size_t place = 0; place < argument_count; ++place) arguments[place] = frame.argument(place);
        return run_outermost(index, frame, nullptr, [&] {
            const Invoker invoke =
                argument_count <= arch::few_arguments ? mpisample_invoke_watched_with_few : mpisample_invoke_watched;
            return observe_any({functions[index], redirection.target, arguments, invoke, true},
                               *std::bit_cast<Callee>(redirection.data).abi);
        });
    }
};

struct CompiledFor {
    Observer observe = observe_any;
    agent::CallHandler handle = handle_any;
};

template <std::size_t... frequent>
CompiledFor choose_among(std::size_t function) {
    CompiledFor code;
    ((function == frequent ? code = {FrequentFunction<frequent>::observe, FrequentFunction<frequent>::handle} : code),
     ...);
    return code;
}

CompiledFor code_for(std::size_t function) {
    return choose_among<function_index("MPI_Send"), function_index("MPI_Recv"), function_index("MPI_Isend"),
                        function_index("MPI_Irecv"), function_index("MPI_Sendrecv"), function_index("MPI_Iprobe"),
                        function_index("MPI_Test"), function_index("MPI_Wait"), function_index("MPI_Waitall"),
                        function_index("MPI_Barrier"), function_index("MPI_Bcast"), function_index("MPI_Allreduce")>(
        function);
}

}  // namespace

Redirection redirection_for(Spelling spelling, const Abi* abi) {
    const Function& function = functions[spelling.function];
    const CompiledFor code = code_for(spelling.function);
    if (observers[spelling.function] == nullptr && traces_calls) {
        traced_functions[spelling.function] =
            tracing::function_named(format::FunctionKind::mpi, function.name, std::strlen(function.name));
    }
    observers[spelling.function] = code.observe;
    const std::size_t listed = spelling.is_fortran ? function.signature.size_in_fortran() : function.signature.size();
    const Callee callee{abi, spelling.function, static_cast<std::uint32_t>(std::max(listed, arch::register_arguments))};
    Redirection redirection{};
    redirection.entry = mpisample_call_handler;
    redirection.handler = abi != nullptr ? code.handle : handle_any;
    redirection.data = std::bit_cast<decltype(redirection.data)>(callee);
    return redirection;
}

void end_call_below(Word stack_pointer) {
    if (outermost.callers_sp != 0 && outermost.callers_sp <= stack_pointer) end_outermost_call();
}

extern "C" _Unwind_Reason_Code mpisample_mpi_personality(int /*version*/, _Unwind_Action actions) {
    if ((actions & _UA_CLEANUP_PHASE) != 0 && outermost.callers_sp != 0) end_outermost_call();
    return _URC_CONTINUE_UNWIND;
}

}  // namespace mpisample::agent::mpi
