// Times the outermost MPI call of a thread, whatever its language. Its arguments are read at the first C entry point
// of the same function, which every Fortran binding reaches with its handles and MPI_IN_PLACE already converted.

#include "dispatch.hpp"

#include <atomic>
#include <cstring>

#include "function_table.hpp"
#include "handlers.hpp"
#include "linkage.hpp"
#include "payload_buffer.hpp"

namespace mpisample::agent_mpi {
namespace {

/// Filled in on the first call of each symbol. `target` is stored last.
struct Link {
    std::atomic<void*> target;
    std::atomic<tracing::Function> traced;
    std::atomic<Observer> observe;
};
Link links[MPISAMPLE_MPI_SYMBOL_COUNT];

struct OutermostCall {
    const Word* return_slot = nullptr;  ///< Null outside MPI.
    tracing::Call traced = tracing::Call::none;
    const Function* unread = nullptr;  ///< A Fortran call whose C arguments have not come by yet.
};
constinit thread_local OutermostCall outermost;

void end_outermost_call() {
    const tracing::Call traced = outermost.traced;
    outermost = {};
    thread_payload.end_call(traced);
}

[[gnu::noinline]] void* link_symbol(const Symbol& symbol, const Word* return_slot) {
    clear_unmet_weak_references();
    void* const target = find_definition(symbol.name(), *return_slot);
    if (target == nullptr) return nullptr;
    const char* name = functions[symbol.function].name;
    links[symbol.index].traced = tracing::function_named(format::FunctionKind::mpi, name, std::strlen(name));
    links[symbol.index].observe = observer_for(symbol.function);
    links[symbol.index].target = target;
    return target;
}

/// For a program that found our symbol with dlsym, although it has no MPI or one without this function.
[[gnu::noinline]] Result answer_without_mpi(const Function& function, const Symbol& symbol, const Word* arguments) {
    constexpr Word some_error_class = 16;
    if (function.role != Role::ask_state || symbol.binding != Binding::c) return {some_error_class, 0};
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

void end_call_below(Word stack_pointer) {
    const auto slot = reinterpret_cast<Word>(outermost.return_slot);
    if (slot != 0 && slot < stack_pointer) end_outermost_call();
}

Result mpisample_mpi_dispatch(Word* arguments, const Symbol* symbol, const Word* return_slot) {
    const Function& function = functions[symbol->function];
    const Link& link = links[symbol->index];
    void* target = link.target.load(std::memory_order_acquire);
    if (target == nullptr) target = link_symbol(*symbol, return_slot);
    if (target == nullptr) return answer_without_mpi(function, *symbol, arguments);

    if (outermost.return_slot != nullptr) {
        if (return_slot < outermost.return_slot) return forward_nested(function, *symbol, target, arguments);
        end_outermost_call();  // It was left in a way that we did not see, such as setcontext.
    }

    const bool has_role = function.role != Role::none;
    const bool readable = has_role && symbol->binding == Binding::c;
    outermost = {return_slot, tracing::Call::none, has_role && !readable ? &function : nullptr};
    const tracing::Call traced = tracing::enter(link.traced.load(std::memory_order_relaxed), *return_slot);
    outermost.traced = traced;
    const Observer observe = link.observe.load(std::memory_order_relaxed);
    const Result result = readable ? observe(function, target, arguments, mpisample_mpi_invoke_outermost, traced)
                                   : mpisample_mpi_invoke_outermost(target, arguments);
    if (outermost.return_slot == return_slot) end_outermost_call();
    return result;
}

_Unwind_Reason_Code mpisample_mpi_personality(int /*version*/, _Unwind_Action actions) {
    if ((actions & _UA_CLEANUP_PHASE) != 0) end_outermost_call();
    return _URC_CONTINUE_UNWIND;
}

}  // namespace mpisample::agent_mpi
