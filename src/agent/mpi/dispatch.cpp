// Times the outermost MPI call of a thread, whatever its language. Its arguments are read at the first C entry point
// of the same function, which every Fortran binding reaches with its handles and MPI_IN_PLACE already converted.

#include "agent/mpi/dispatch.hpp"

#include <atomic>
#include <cstring>

#include "agent/mpi/function_table.hpp"
#include "agent/mpi/handlers.hpp"
#include "agent/mpi/linkage.hpp"
#include "agent/mpi/payload_buffer.hpp"
#include "arch/calls.hpp"

namespace mpisample::agent_mpi {
namespace {

using Observer = decltype(&observe_any);

/// Filled in on the first call of each symbol. The link is usable once `target` is stored.
struct Link {
    std::atomic<void*> target;
    std::atomic<tracing::Function> traced;
    std::atomic<Observer> observe;
};
Link links[MPISAMPLE_MPI_SYMBOL_COUNT];

struct OutermostCall {
    Word callers_sp = 0;  ///< 0 outside MPI.
    tracing::Call traced = tracing::Call::none;
    const Function* unread = nullptr;  ///< A Fortran call whose C arguments have not come by yet.
};
constinit thread_local OutermostCall outermost;

void end_outermost_call() {
    const tracing::Call traced = outermost.traced;
    outermost = {};
    thread_payload.end_call(traced);
}

[[gnu::noinline]] Result dispatch_few(const Word* few, const Symbol* symbol, Caller caller) {
    Word arguments[most_arguments] = {};
    for (std::size_t index = 0; index < few_arguments; ++index) arguments[index] = few[index];
    return mpisample_mpi_dispatch(arguments, symbol, caller);
}

/// Times the thread's outermost call, which `pass_on` makes.
template <typename PassOn>
Result trace_outermost_call(const Link& link, Caller caller, const Function* unread, PassOn pass_on) {
    outermost = {caller.sp, tracing::Call::none, unread};
    const tracing::Call traced = tracing::enter(link.traced.load(std::memory_order_relaxed), caller.return_address);
    outermost.traced = traced;
    const Result result = pass_on(traced);
    if (outermost.callers_sp == caller.sp) end_outermost_call();
    return result;
}

/// Code that is compiled for one frequent function: its signature folds away, and its events stay in registers.
template <std::size_t index>
class FrequentFunction {
public:
    static void link(const Symbol& symbol) {
        links[symbol.index].observe = observe;
        if constexpr (functions[index].signature.size() <= few_arguments) {
            if (std::strcmp(symbol.name(), functions[index].name) != 0) return;
            symbol_ = &symbol;
            mpisample_mpi_direct_entries[symbol.index] = enter;
        }
    }

private:
    [[gnu::flatten]] static Result observe(const Function& /*function*/, void* target, Word* arguments, Invoker invoke,
                                           tracing::Call traced) {
        return observe_any(functions[index], target, arguments, invoke, traced);
    }

    /// Spares the function's MPI_ name the general entry, which copies all possible arguments twice.
    [[gnu::flatten]] static Result enter(Word first, Word second, Word third, Word fourth, Word fifth, Word sixth,
                                         Word seventh) {
        const Caller caller{arch::callers_stack_pointer(), reinterpret_cast<Word>(__builtin_return_address(0))};
        Word arguments[few_arguments] = {first, second, third, fourth, fifth, sixth};
        if constexpr (functions[index].signature.size() == few_arguments) arguments[few_arguments - 1] = seventh;
        const Symbol* const symbol = symbol_.load(std::memory_order_relaxed);
        if (outermost.callers_sp != 0) return dispatch_few(arguments, symbol, caller);
        const Link& link = links[symbol->index];
        return trace_outermost_call(link, caller, nullptr, [&](tracing::Call traced) {
            void* const target = link.target.load(std::memory_order_relaxed);
            return observe_any(functions[index], target, arguments, mpisample_mpi_invoke_outermost_with_few, traced);
        });
    }

    static inline constinit std::atomic<const Symbol*> symbol_ = nullptr;
};

template <std::size_t... frequent>
void link_if_among(const Symbol& symbol) {
    ((symbol.function == frequent ? FrequentFunction<frequent>::link(symbol) : void()), ...);
}

[[gnu::noinline]] void* link_symbol(const Symbol& symbol, Caller caller) {
    clear_unmet_weak_references();
    void* const target = find_definition(symbol.name(), caller.return_address);
    if (target == nullptr) return nullptr;
    const char* name = functions[symbol.function].name;
    links[symbol.index].traced = tracing::function_named(format::FunctionKind::mpi, name, std::strlen(name));
    links[symbol.index].observe = observe_any;
    links[symbol.index].target = target;
    link_if_among<function_index("MPI_Send"), function_index("MPI_Recv"), function_index("MPI_Isend"),
                  function_index("MPI_Irecv"), function_index("MPI_Sendrecv"), function_index("MPI_Iprobe"),
                  function_index("MPI_Test"), function_index("MPI_Wait"), function_index("MPI_Waitall"),
                  function_index("MPI_Barrier"), function_index("MPI_Bcast"), function_index("MPI_Allreduce")>(symbol);
    return target;
}

/// For a program that found our symbol with dlsym, although it has no MPI or one without this function.
[[gnu::noinline]] Result answer_without_mpi(const Function& function, const Symbol& symbol, const Word* arguments) {
    constexpr Word some_error_class = 16;
    if (function.role != Role::ask_state || symbol.binding != Binding::c) {
        tracing::add_caveat(tracer::Caveat::missing_mpi_function);
        return {some_error_class, 0};
    }
    *reinterpret_cast<int*>(arguments[function.signature.position(Arg::flag)]) = 0;
    return {};
}

/// A call from within MPI, a PMPI tool or a callback.
[[gnu::noinline]] Result forward_nested(const Function& function, const Symbol& symbol, void* target, Word* arguments) {
    if (symbol.binding == Binding::c) {
        const Observer observe = links[symbol.index].observe.load(std::memory_order_relaxed);
        if (outermost.unread != nullptr && outermost.unread->family == function.family) {
            outermost.unread = nullptr;
            return observe(function, target, arguments, mpisample_mpi_invoke, outermost.traced);
        }
        if (frees_a_handle(function.role)) {
            return observe(function, target, arguments, mpisample_mpi_invoke, tracing::Call::none);
        }
    }
    return mpisample_mpi_invoke(target, arguments);
}

}  // namespace

constinit std::atomic<DirectEntry> mpisample_mpi_direct_entries[MPISAMPLE_MPI_SYMBOL_COUNT] = {};

void end_call_below(Word stack_pointer) {
    if (outermost.callers_sp != 0 && outermost.callers_sp <= stack_pointer) end_outermost_call();
}

Result mpisample_mpi_dispatch(Word* arguments, const Symbol* symbol, Caller caller) {
    const Function& function = functions[symbol->function];
    const Link& link = links[symbol->index];
    void* target = link.target.load(std::memory_order_acquire);
    if (target == nullptr) target = link_symbol(*symbol, caller);
    if (target == nullptr) return answer_without_mpi(function, *symbol, arguments);

    if (outermost.callers_sp != 0) {
        if (caller.sp < outermost.callers_sp) return forward_nested(function, *symbol, target, arguments);
        end_outermost_call();  // It was left in a way that we did not see, such as setcontext.
    }

    const bool has_role = function.role != Role::none;
    const bool readable = has_role && symbol->binding == Binding::c;
    const Function* const unread = has_role && !readable ? &function : nullptr;
    return trace_outermost_call(link, caller, unread, [&](tracing::Call traced) {
        if (!readable) return mpisample_mpi_invoke_outermost(target, arguments);
        const Observer observe = link.observe.load(std::memory_order_relaxed);
        return observe(function, target, arguments, mpisample_mpi_invoke_outermost, traced);
    });
}

_Unwind_Reason_Code mpisample_mpi_personality(int /*version*/, _Unwind_Action actions) {
    if ((actions & _UA_CLEANUP_PHASE) != 0) end_outermost_call();
    return _URC_CONTINUE_UNWIND;
}

}  // namespace mpisample::agent_mpi
