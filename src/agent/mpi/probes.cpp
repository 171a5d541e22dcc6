#include "agent/mpi/probes.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include "agent/process/services.hpp"
#include "arch/cpu.hpp"
#include "arch/registers.hpp"

namespace mpisample::agent::mpi {
namespace {

constexpr std::size_t probed_words = 1024;

/// Our own calls and any MPI call use at least this much stack, so it can hold nothing live and is wiped outright.
constexpr std::size_t surely_free_words = 64;

/// Entries are only appended, and only by a thread that holds the dynamic linker's lock.
constinit std::array<agent::LoadedLibrary, 48> collectives_libraries{};
constinit std::atomic<std::size_t> collectives_library_count = 0;

struct Residue {
    std::uintptr_t address = 0;
    const agent::LoadedLibrary* library = nullptr;
};

constinit thread_local Invoker usual_invoker = nullptr;

/// The first redirected algorithm that the probed call has entered, or 0.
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

/// The library of collectives that the word points into, or null.
const agent::LoadedLibrary* collectives_library_at(Word word) {
    // Search the newest first, since a library may have been loaded at the address of one that is gone.
    std::size_t place = word != 0 ? collectives_library_count.load(std::memory_order_acquire) : 0;
    while (place > 0 && !collectives_libraries[place - 1].spans(word)) --place;
    return place > 0 ? &collectives_libraries[place - 1] : nullptr;
}

/// Whether the address follows a call instruction. A function pointer on the stack must not count: it would be taken
/// for a return into the function before it. `known_loaded` caches a check that costs a system call.
[[gnu::noinline]] bool is_return_address(Residue residue, const agent::LoadedLibrary*& known_loaded) {
    if (residue.library != known_loaded && !residue.library->is_still_loaded()) return false;
    known_loaded = residue.library;
    const Elf64_Phdr* const segment = residue.library->segment_at(residue.address - arch::longest_call);
    return segment != nullptr && (segment->p_flags & (PF_X | PF_R)) == (PF_X | PF_R) &&
           segment == residue.library->segment_at(residue.address) && arch::follows_call(residue.address);
}

/// Entry 0 of the table is a buffer that holds a result until the size of its call is known.
shared::Probe& latest_probe() {
    return Sites().counts().probes[0];
}

[[gnu::noinline]] void fill_latest_probe(std::span<const Residue> residues) {
    shared::Probe& probe = latest_probe();
    if (entered_algorithm != 0) probe.places[probe.place_count++] = tracing::locate_caller(entered_algorithm + 1);
    const agent::LoadedLibrary* known_loaded = nullptr;
    for (const Residue& residue : residues) {
        if (probe.place_count < shared::Probe::most_places && is_return_address(residue, known_loaded))
            probe.places[probe.place_count++] = tracing::locate_caller(residue.address);
    }
}

/// It must call nothing between MPI's return and the end of its scan, since a call would overwrite the dead stack.
[[gnu::noinline, gnu::flatten]] Result invoke_and_probe(void* target, const Word* arguments) {
    volatile Word* const top = first_free_word();
    // Further down, wipe only return addresses into MPI. A fibre's stack may be an array on the thread's stack, with
    // live data of the program right below it.
    const agent::LoadedLibrary* known_loaded = nullptr;
    for (std::size_t depth = surely_free_words; depth < probed_words; ++depth) {
        const Word word = arch::without_signature(*(top - depth));
        const agent::LoadedLibrary* const library = collectives_library_at(word);
        if (library != nullptr && is_return_address({word, library}, known_loaded)) *(top - depth) = 0;
    }
    for (std::size_t depth = 0; depth < surely_free_words; ++depth) *(top - depth) = 0;
    const Result result = usual_invoker(target, arguments);

    Residue residues[2 * shared::Probe::most_places];
    std::size_t count = 0;
    for (std::size_t depth = 0; depth < probed_words && count < std::size(residues); ++depth) {
        const Word word = arch::without_signature(*(top - depth));
        if (const agent::LoadedLibrary* const library = collectives_library_at(word))
            residues[count++] = {word, library};
    }
    if (tracing::traced_thread.is_attached()) fill_latest_probe({residues, count});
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

[[gnu::noinline]] shared::Probe* add_probe(std::uint64_t choice, std::uint32_t& bucket) {
    shared::MpiCounts& counts = Sites().counts();
    const std::uint32_t index = counts.last_probe.get() + 1;
    if (index == shared::MpiCounts::most_probes) return nullptr;
    counts.probes[index].choice = choice;
    counts.probes[index].next_in_bucket = std::exchange(bucket, index);
    counts.last_probe.set(index);
    return &counts.probes[index];
}

[[gnu::noinline]] Invoker probing_invoker(Invoker usual) {
    latest_probe().place_count = 0;
    if (!agent::has_stack_room(reinterpret_cast<Word>(first_free_word()))) return usual;
    usual_invoker = usual;
    entered_algorithm = 0;
    return invoke_and_probe;
}

[[gnu::noinline]] void keep_probe(const shared::SizeCounts& size, shared::Probe& probe) {
    const shared::Probe& latest = latest_probe();
    if (latest.place_count == 0) return;
    probe.version.add(1);
    std::atomic_thread_fence(std::memory_order_release);
    probe.size = static_cast<std::uint32_t>(&size - Sites().counts().sizes);
    probe.place_count = latest.place_count;
    std::copy_n(latest.places, latest.place_count, probe.places);
    probe.version.add(1);
}

}  // namespace mpisample::agent::mpi
