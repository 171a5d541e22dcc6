#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <span>

#include "agent/early_start.hpp"
#include "agent/mpi/array.hpp"
#include "agent/mpi/linkage.hpp"
#include "agent/relocations.hpp"

namespace mpisample::agent_mpi {
namespace {

struct WeakReference {
    void** slot;
    const char* name;
};

struct WeakSearch {
    Array<WeakReference, 1> found;
    std::size_t count = 0;  ///< May exceed the room in `found`.
};

int collect_weak_references(dl_phdr_info* library, std::size_t /*size*/, void* data) {
    auto& search = *static_cast<WeakSearch*>(data);
    for (const ElfW(Phdr) & segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
        if (segment.p_type != PT_DYNAMIC) continue;
        const Word bias = library->dlpi_addr;
        const auto table = agent::read_relocations(bias, reinterpret_cast<ElfW(Dyn)*>(bias + segment.p_vaddr));
        for (const ElfW(Rela) & relocation : table.entries) {
            const ElfW(Sym)& symbol = table.symbols[ELF64_R_SYM(relocation.r_info)];
            if (ELF64_ST_BIND(symbol.st_info) != STB_WEAK || symbol.st_shndx != SHN_UNDEF) continue;
            auto** const slot = reinterpret_cast<void**>(bias + relocation.r_offset);
            if (!is_entry_point(*slot)) continue;
            if (search.count < search.found.size()) search.found[search.count] = {slot, table.names + symbol.st_name};
            ++search.count;
        }
    }
    return 0;
}

bool libraries_were_added() {
    static constinit std::atomic<unsigned long long> seen = 0;
    const auto compare = [](dl_phdr_info* library, std::size_t, void*) {
        return seen.exchange(library->dlpi_adds) != library->dlpi_adds ? 1 : -1;
    };
    return dl_iterate_phdr(compare, nullptr) == 1;
}

/// The slot is usually read-only by now. Writing through the kernel leaves its protection as it is.
bool clear_slot(void** slot) {
    const int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
    if (memory < 0) return false;
    const Word null = 0;
    const bool written = pwrite(memory, &null, sizeof null, reinterpret_cast<off_t>(slot)) == sizeof null;
    close(memory);
    return written;
}

void* find_in_global_scope(Word /*user*/, const char* name) {
    void* const found = dlsym(RTLD_NEXT, name);
    dlerror();
    return found;
}

void clear_references_unmet_by(decltype(&find_in_scope_of) find) {
    if (!libraries_were_added()) return;
    const int saved_errno = errno;
    WeakSearch search;
    dl_iterate_phdr(collect_weak_references, &search);
    if (search.count > 0 && search.found.allocate(search.count)) {
        search.count = 0;
        dl_iterate_phdr(collect_weak_references, &search);
        for (std::size_t i = 0; i < search.count && i < search.found.size(); ++i) {
            const auto [slot, name] = search.found[i];
            if (find(reinterpret_cast<Word>(slot), name) == nullptr && !clear_slot(slot)) break;
        }
    }
    errno = saved_errno;
}

/// Before any other constructor there is only the global scope, and a dlopen would run constructors out of turn.
[[gnu::constructor]] void clear_references_at_start() {
    clear_references_unmet_by(agent::has_started_first() ? find_in_global_scope : find_in_scope_of);
}

}  // namespace

void clear_unmet_weak_references() {
    clear_references_unmet_by(find_in_scope_of);
}

}  // namespace mpisample::agent_mpi
