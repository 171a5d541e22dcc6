#include "agent/mpi/probes.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include "agent/services.hpp"
#include "arch/cpu.hpp"
#include "arch/registers.hpp"

namespace mpisample::agent_mpi {
namespace {

constexpr std::size_t probed_words = 1024;

/// Only added to, by the thread that holds the dynamic linker's lock.
constinit std::array<agent::LoadedLibrary, 48> collectives_libraries{};
constinit std::atomic<std::size_t> collectives_library_count = 0;

struct Residue {
    std::uintptr_t address = 0;
    const agent::LoadedLibrary* library = nullptr;
};

constinit thread_local Invoker usual_invoker = nullptr;

/// The first of the watched algorithms that the probed call has entered, or 0.
constinit thread_local Word entered_algorithm = 0;

Result enter_algorithm(arch::CallFrame& frame, const agent::Redirection& redirection) {
    constexpr std::size_t most_parameters = 8;
    Word arguments[arch::most_arguments];
    for (std::size_t index = 0; index < most_parameters; ++index) arguments[index] = frame.argument(index);
    if (entered_algorithm == 0) entered_algorithm = reinterpret_cast<Word>(redirection.target);
    return mpisample_invoke(redirection.target, arguments);
}

/// An address just below the caller's stack pointer.
[[gnu::noipa]] volatile Word* first_free_word() {
    return static_cast<volatile Word*>(__builtin_frame_address(0));
}

/// A pointer to a function is no sign that the function before it has run.
bool is_return_address(const Residue& residue) {
    const Elf64_Phdr* const segment = residue.library->segment_at(residue.address - arch::longest_call);
    return segment != nullptr && (segment->p_flags & (PF_X | PF_R)) == (PF_X | PF_R) &&
           segment == residue.library->segment_at(residue.address) && arch::follows_call(residue.address);
}

[[gnu::noinline]] void fill_next_probe(std::span<const Residue> residues) {
    shared::MpiCounts& counts = Sites().counts();
    shared::Probe& probe = counts.probes[counts.last_probe.get() + 1];
    if (entered_algorithm != 0) probe.places[probe.place_count++] = tracing::locate_caller(entered_algorithm + 1);
    const agent::LoadedLibrary* known_loaded = nullptr;
    for (const Residue& residue : residues) {
        if (probe.place_count == shared::Probe::most_places) return;
        if (residue.library != known_loaded && !residue.library->is_still_loaded()) continue;
        known_loaded = residue.library;
        if (is_return_address(residue)) probe.places[probe.place_count++] = tracing::locate_caller(residue.address);
    }
}

/// It calls nothing between MPI's return and the end of its search, since that would overwrite the stack.
[[gnu::noinline, gnu::flatten]] Result invoke_and_probe(void* target, const Word* arguments) {
    volatile Word* const top = first_free_word();
    for (std::size_t depth = 0; depth < probed_words; ++depth) *(top - depth) = 0;
    const Result result = usual_invoker(target, arguments);

    Residue residues[2 * shared::Probe::most_places];
    std::size_t count = 0;
    const std::size_t libraries = collectives_library_count.load(std::memory_order_acquire);
    for (std::size_t depth = 0; depth < probed_words && count < std::size(residues); ++depth) {
        const Word word = arch::without_signature(*(top - depth));
        // The latest first, since a library may have taken the place of one that was unloaded.
        std::size_t place = word != 0 ? libraries : 0;
        while (place > 0 && !collectives_libraries[place - 1].spans(word)) --place;
        if (place > 0) residues[count++] = {word, &collectives_libraries[place - 1]};
    }
    if (tracing::traced_thread.is_attached()) fill_next_probe({residues, count});
    return result;
}

}  // namespace

void note_collectives_library(const agent::LoadedLibrary& library) {
    const std::string_view path = library.path();
    const std::size_t count = collectives_library_count;
    if (count == collectives_libraries.size() ||
        (path.find("/mca_coll_") == std::string_view::npos && path.find("/libmpi") == std::string_view::npos))
        return;
    collectives_libraries[count] = library;
    collectives_library_count.store(count + 1, std::memory_order_release);
}

void watch_tail_calling_algorithms(const agent::LoadedLibrary& library, agent::Redirector& redirector) {
    agent::Redirection redirection{};
    redirection.entry = mpisample_call_handler;
    redirection.handler = enter_algorithm;
    for (const std::string_view name :
         {"ompi_coll_base_bcast_intra_chain", "ompi_coll_base_bcast_intra_knomial",
          "ompi_coll_base_allgather_intra_basic_linear", "ompi_coll_base_allreduce_intra_basic_linear",
          "ompi_coll_base_allreduce_intra_nonoverlapping"})
        library.for_each_definition(name, [&](const Elf64_Sym& symbol) { redirector.redirect(symbol, redirection); });
}

[[gnu::noinline]] Invoker probing_invoker(Invoker usual) {
    shared::MpiCounts& counts = Sites().counts();
    const std::uint32_t next = counts.last_probe.get() + 1;
    if (next == shared::MpiCounts::most_probes || !agent::has_stack_room(reinterpret_cast<Word>(first_free_word())))
        return usual;
    counts.probes[next].place_count = 0;
    usual_invoker = usual;
    entered_algorithm = 0;
    return invoke_and_probe;
}

[[gnu::noinline]] void keep_probe(const shared::SizeCounts& size) {
    shared::MpiCounts& counts = Sites().counts();
    const std::uint32_t next = counts.last_probe.get() + 1;
    if (next == shared::MpiCounts::most_probes || counts.probes[next].place_count == 0) return;
    shared::Probe& probe = counts.probes[next];
    probe.size = static_cast<std::uint32_t>(&size - counts.sizes);
    counts.last_probe.set(next);
}

}  // namespace mpisample::agent_mpi
