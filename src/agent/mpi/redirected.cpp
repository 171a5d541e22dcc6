// The MPI calls of a run that does not trace them. They come by redirected imports, so the program finds no name of
// ours. Only C functions are needed: every other binding imports those.

#include <dlfcn.h>

#include <cerrno>

#include "agent/imports.hpp"
#include "agent/mpi/function_table.hpp"
#include "agent/mpi/handlers.hpp"
#include "agent/mpi/linkage.hpp"
#include "agent/mpi/partners.hpp"

namespace mpisample::agent_mpi {

#pragma GCC visibility push(hidden)
extern "C" {
extern const agent::Import mpisample_mpi_imports[MPISAMPLE_MPI_IMPORT_COUNT];
constinit std::atomic<void*> mpisample_mpi_targets[MPISAMPLE_MPI_IMPORT_COUNT] = {};
}
#pragma GCC visibility pop

constinit std::atomic<DirectEntry> mpisample_mpi_direct_entries[MPISAMPLE_MPI_IMPORT_COUNT] = {};

namespace {

constinit std::atomic<const Abi*> abi_by_symbol[MPISAMPLE_MPI_IMPORT_COUNT] = {};

Result run_with_partners(const Function& function, const Symbol& symbol, Word* arguments, Invoker invoke) {
    void* const target = mpisample_mpi_targets[symbol.index].load(std::memory_order_relaxed);
    Call call({function, target, arguments, invoke, tracing::Call::none},
              *abi_by_symbol[symbol.index].load(std::memory_order_acquire));
    note_partners(call);
    switch (function.role) {
        case Role::duplicate:
        case Role::derive:
        case Role::assemble: on_new_communicator(call); break;
        case Role::free_communicator: on_free_communicator(call); break;
        case Role::initialize: on_initialize(call); break;
        case Role::open_session: on_open_session(call); break;
        case Role::close_session: on_close_session(call); break;
        default: call.run();
    }
    end_partners(call);
    return call.result();
}

/// Code that is compiled for one frequent function, under its MPI_ or its PMPI_ name: its signature folds away.
template <std::size_t index, bool is_profiling_name,
          typename = std::make_index_sequence<functions[index].signature.size()>>
class FrequentImport;

template <std::size_t index, bool is_profiling_name, std::size_t... place>
class FrequentImport<index, is_profiling_name, std::index_sequence<place...>> {
public:
    static void link(const Symbol& symbol) {
        if (symbol.function != index || (symbol.name()[0] == 'P') != is_profiling_name) return;
        symbol_ = &symbol;
        mpisample_mpi_direct_entries[symbol.index] = reinterpret_cast<DirectEntry>(reinterpret_cast<void*>(enter));
    }

private:
    template <std::size_t>
    using Argument = Word;

    static Result invoke(void* target, const Word* arguments) {
        return {reinterpret_cast<Word (*)(Argument<place>...)>(target)(arguments[place]...), 0};
    }

    [[gnu::flatten]] static Word enter(Argument<place>... given) {
        Word arguments[] = {given...};
        return run_with_partners(functions[index], *symbol_.load(std::memory_order_relaxed), arguments, invoke).integer;
    }

    static inline constinit std::atomic<const Symbol*> symbol_ = nullptr;
};

template <std::size_t... frequent>
void link_if_frequent(const Symbol& symbol) {
    ((FrequentImport<frequent, false>::link(symbol), FrequentImport<frequent, true>::link(symbol)), ...);
}

const void* library_of(const void* address) {
    Dl_info library;
    return dladdr(address, &library) != 0 ? library.dli_fbase : nullptr;
}

/// Null unless the function is the MPI library's own. A PMPI tool or a layer that translates handles calls that in
/// its turn, and a serial stand-in for MPI has handles that no MPI knows.
const Abi* abi_of_own_function(void* target) {
    const void* const library = library_of(target);
    // Looking up a name clears the program's dlerror(), so that is done only until the MPI is known.
    static constinit std::atomic<const Abi*> known = nullptr;
    if (known == nullptr && library_of(find_in_scope_of(reinterpret_cast<Word>(target), "PMPI_Comm_size")) == library)
        known = find_abi(target);
    const Abi* const abi = known;
    return abi != nullptr && library_of(reinterpret_cast<void*>(abi->query.comm_size)) == library ? abi : nullptr;
}

/// False if the symbol's calls are passed on unseen.
[[gnu::noinline]] bool link_import(const Symbol& symbol) {
    const int saved_errno = errno;
    void* const target = mpisample_mpi_targets[symbol.index];
    const Abi* const abi = abi_of_own_function(target);
    errno = saved_errno;
    if (abi == nullptr) {
        mpisample_mpi_direct_entries[symbol.index] = reinterpret_cast<DirectEntry>(target);
        return false;
    }
    abi_by_symbol[symbol.index] = abi;
    link_if_frequent<function_index("MPI_Send"), function_index("MPI_Recv"), function_index("MPI_Isend"),
                     function_index("MPI_Irecv"), function_index("MPI_Sendrecv"), function_index("MPI_Iprobe"),
                     function_index("MPI_Test"), function_index("MPI_Wait"), function_index("MPI_Waitall"),
                     function_index("MPI_Barrier"), function_index("MPI_Bcast"), function_index("MPI_Allreduce")>(
        symbol);
    return true;
}

[[gnu::constructor]] void redirect_mpi_imports() {
    if (start_partners()) agent::redirect_imports(mpisample_mpi_imports);
}

}  // namespace

Result mpisample_mpi_dispatch(Word* arguments, const Symbol* symbol, Caller /*caller*/) {
    if (abi_by_symbol[symbol->index].load(std::memory_order_relaxed) == nullptr && !link_import(*symbol))
        return mpisample_mpi_invoke(mpisample_mpi_targets[symbol->index], arguments);
    return run_with_partners(functions[symbol->function], *symbol, arguments, mpisample_mpi_invoke);
}

}  // namespace mpisample::agent_mpi
