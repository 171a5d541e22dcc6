// Finds and redirects the MPI functions among a library's symbols.
//
// A real MPI is recognised by its profiling interface: it defines PMPI_Comm_size, or a Fortran spelling of that. A PMPI
// tool such as Darshan defines MPI_ names too, and so does a serial stub library. A default run leaves those alone, so
// a tool still sees its true callers, and we see the calls that it passes on. With --trace-mpi their C functions are
// timed too.

#include "agent/mpi/mpi.hpp"

#include <algorithm>
#include <array>

#include "agent/loader/redirections.hpp"
#include "agent/mpi/dispatch.hpp"
#include "agent/mpi/function_table.hpp"
#include "agent/mpi/probes.hpp"
#include "agent/mpi/shared_state.hpp"
#include "agent/mpi/spellings.hpp"
#include "agent/process/services.hpp"

namespace mpisample::agent::mpi {
namespace {

/// Indexed by Redirector::number().
constinit std::array<Abi, agent::most_redirected_libraries> abis{};

bool is_an_mpi(const agent::LoadedLibrary& library) {
    constexpr std::array<std::string_view, 5> signs{"PMPI_Comm_size", "pmpi_comm_size_", "pmpi_comm_size_f08_",
                                                    "pmpir_comm_size_f08_", "pmpi_comm_size"};
    return std::ranges::any_of(signs, [&](std::string_view name) { return library.defines(name); });
}

}  // namespace

void read_settings() {
    traces_calls = agent::setting(channel::trace_mpi_setting) != nullptr;
    counts_calls = agent::setting(channel::no_partners_setting) == nullptr;
}

void on_new_library(const agent::LoadedLibrary& library) {
    if (!traces_calls && !counts_calls) return;
    note_messaging_layer(library);
    note_collectives_library(library);
    const bool is_mpi = is_an_mpi(library);
    if (!traces_calls && !is_mpi) return;
    agent::Redirector redirector(library, [](std::size_t number) { forget_mpi(abis[number]); });
    if (!redirector) return;
    Abi& abi = abis[redirector.number()];
    const bool is_known = identify_abi(library, abi);
    watch_tail_calling_algorithms(library, redirector);
    for (const Elf64_Sym& symbol : library.exports()) {
        const std::optional<Spelling> spelling = read_spelling(library.name_of(symbol));
        // Outside a real MPI, take only exact C names: mpi_bcast may well be the user's own helper, with other
        // arguments.
        if (!spelling || (!is_mpi && !library.has_name(symbol, functions[spelling->function].name))) continue;
        redirector.redirect(symbol, redirection_for(*spelling, is_known && !spelling->is_fortran ? &abi : nullptr));
    }
}

}  // namespace mpisample::agent::mpi
