#include "agent/imports.hpp"

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "agent/loaded_library.hpp"
#include "arch/imports.hpp"
#include "arch/system_call.hpp"

extern "C" {
constinit std::atomic<void*> mpisample_real_dlopen = nullptr;
constinit std::atomic<void*> mpisample_real_dlsym = nullptr;
}

namespace mpisample::agent {
namespace {

/// The rows of all tables, by name.
class WantedImports {
public:
    void add(const Import& import) {
        if (count_ == places_.size() / 2) return;
        ++count_;
        initials_[static_cast<unsigned char>(import.name[0])] = true;
        places_[place_of(import.name)] = &import;
    }

    const Import* find(const char* name) const {
        return initials_[static_cast<unsigned char>(name[0])] ? places_[place_of(name)] : nullptr;
    }

private:
    std::size_t place_of(const char* name) const {
        std::size_t place = symbol_hash(name) % places_.size();
        while (places_[place] != nullptr && std::strcmp(places_[place]->name, name) != 0)
            place = (place + 1) % places_.size();
        return place;
    }

    std::array<const Import*, 2039> places_{};
    std::array<bool, 256> initials_{};
    std::size_t count_ = 0;
};

/// A slot that may serve as the function's address too. Only the library's code tells.
struct SharedSlot {
    std::uintptr_t address = 0;
    const Import* import = nullptr;
    bool is_called = false;
    bool is_read = false;
};

/// A lazy slot of a library from dlopen. Until its first call, libraries may yet come that the loader would prefer.
struct LazySlot {
    std::uintptr_t address = 0;
    std::uintptr_t way_to_loader = 0;
    const Import* import = nullptr;
};

struct Definition {
    std::uintptr_t address = 0;
    const char* library = "";
};

/// Reading more code than this would hold up the program's start.
constexpr std::size_t most_code_to_read = 32 << 20;

// The loader's lock, which dl_iterate_phdr holds, guards these.
constinit WantedImports wanted_imports;
constinit std::array<SharedSlot, 512> shared_slots;
constinit std::array<LazySlot, arch::first_call_stubs> lazy_slots;

constinit std::atomic<unsigned long long> loads_met = 0;
constinit long redirecting_process = 0;
constinit std::atomic<bool> is_starting = false;
constinit std::atomic<int> scans_under_way = 0, forks_under_way = 0;

template <typename Visit>
void for_each_library(Visit visit) {
    const auto call = [](dl_phdr_info* library, std::size_t, void* data) {
        return (*static_cast<Visit*>(data))(*library) ? 0 : 1;
    };
    dl_iterate_phdr(call, &visit);
}

/// What the loader would bind a lazy import to now, or 0 if that is not certain. It is not asked, since opening a
/// library to search its scope can run constructors out of turn. Between two definitions, scopes and versions would
/// decide.
Definition only_definition(const char* name) {
    Definition found;
    unsigned definitions = 0;
    for_each_library([&](const dl_phdr_info& library) {
        if (const auto definition = LoadedLibrary(library).function_named(name)) {
            found = {*definition, library.dlpi_name};
            ++definitions;
        }
        return definitions < 2;
    });
    return definitions == 1 ? found : Definition();
}

/// The kernel changes nothing, but gives -EFAULT if it could not.
long try_writing(std::uintptr_t address) {
    const int nobody_waits = 0;
    return system_call(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0, 0, address,
                       FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0));
}

std::atomic<std::uintptr_t>& slot_at(std::uintptr_t address) {
    return *reinterpret_cast<std::atomic<std::uintptr_t>*>(address);
}

void redirect_slot(std::uintptr_t slot, std::uintptr_t target, const Import& import) {
    void* known = nullptr;
    void* const real = reinterpret_cast<void*>(target);
    if (real == nullptr || real == import.replacement) return;
    if (!import.real->compare_exchange_strong(known, real) && known != real) return;
    const std::uintptr_t page_size = getauxval(AT_PAGESZ);
    const std::uintptr_t page = slot & -page_size;
    const long tried = try_writing(slot);
    if (tried < 0 && tried != -EFAULT) return;
    const bool is_protected = tried < 0;
    if (is_protected && system_call(SYS_mprotect, page, page_size, PROT_READ | PROT_WRITE) != 0) return;
    slot_at(slot) = reinterpret_cast<std::uintptr_t>(import.replacement);
    if (is_protected) system_call(SYS_mprotect, page, page_size, PROT_READ);
}

const Import* import_of(const LoadedLibrary& library, const ElfW(Rela) & relocation, std::uint32_t type) {
    if (ELF64_R_TYPE(relocation.r_info) != type) return nullptr;
    const ElfW(Sym)& symbol = library.symbol(relocation);
    return symbol.st_shndx == SHN_UNDEF ? wanted_imports.find(library.name(symbol)) : nullptr;
}

std::uintptr_t first_call_stub(std::size_t number) {
    return reinterpret_cast<std::uintptr_t>(mpisample_first_calls) + number * arch::first_call_stub_size;
}

void await_first_call(std::uintptr_t slot, const Import& import) {
    const auto is_free = [&](const LazySlot& lazy) { return lazy.address == 0 || lazy.address == slot; };
    const auto place = std::ranges::find_if(lazy_slots, is_free);
    std::uintptr_t way_to_loader = slot_at(slot);
    if (place == lazy_slots.end() || try_writing(slot) < 0) return;
    *place = {slot, way_to_loader, &import};
    slot_at(slot).compare_exchange_strong(way_to_loader, first_call_stub(place - lazy_slots.begin()));
}

/// Only a library that the slot's own or the program needs is sure to be in its scope, and to stay as long.
void redirect_at_first_call(const LazySlot& lazy) {
    const Definition definition = only_definition(lazy.import->name);
    bool is_program = true;
    for_each_library([&](const dl_phdr_info& loaded) {
        const LoadedLibrary library(loaded);
        if ((std::exchange(is_program, false) || library.holds(lazy.address)) && library.needs(definition.library))
            redirect_slot(lazy.address, definition.address, *lazy.import);
        return true;
    });
}

void redirect_call_slots(const LoadedLibrary& library) {
    for (const ElfW(Rela) & relocation : library.call_relocations()) {
        const Import* const import = import_of(library, relocation, arch::call_slot_relocation);
        if (import == nullptr) continue;
        const std::uintptr_t slot = library.bias() + relocation.r_offset;
        const std::uintptr_t value = slot_at(slot);
        if (library.bias() != 0 && library.holds(value + library.bias())) continue;  // It is still being relocated.
        if (value >= first_call_stub(0) && value < first_call_stub(lazy_slots.size())) continue;
        if (!library.holds(value))
            redirect_slot(slot, value, *import);
        else if (is_starting)
            redirect_slot(slot, only_definition(import->name).address, *import);
        else
            await_first_call(slot, *import);
    }
}

/// A program that is not position-independent makes one of its own stubs the address of a function. That stub jumps
/// through a slot, so it must never count as the real function.
bool is_in_program(std::uintptr_t address) {
    bool found = false;
    for_each_library([&](const dl_phdr_info& program) {
        found = LoadedLibrary(program).holds(address);
        return false;
    });
    return found;
}

/// Code that is built with -fno-plt calls through the slots from which other code takes addresses.
void redirect_shared_slots(const LoadedLibrary& library) {
    std::size_t count = 0;
    std::uintptr_t lowest = UINTPTR_MAX;
    std::uintptr_t highest = 0;
    for (const ElfW(Rela) & relocation : library.data_relocations()) {
        const Import* const import = import_of(library, relocation, arch::address_slot_relocation);
        const std::uintptr_t slot = library.bias() + relocation.r_offset;
        if (import == nullptr || count == shared_slots.size()) continue;
        if (slot_at(slot) == 0 || is_in_program(slot_at(slot))) continue;
        shared_slots[count++] = {slot, import};
        lowest = std::min(lowest, slot);
        highest = std::max(highest, slot);
    }
    if (count == 0) return;
    const std::span slots(shared_slots.data(), count);
    for (const ElfW(Phdr) & segment : library.segments()) {
        if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
        if ((segment.p_flags & PF_R) == 0 || segment.p_filesz > most_code_to_read) return;
        const std::span code(reinterpret_cast<const std::uint8_t*>(library.bias() + segment.p_vaddr), segment.p_filesz);
        arch::find_slot_uses(code, lowest, highest, [&](std::uintptr_t address, bool is_call) {
            const auto slot = std::ranges::find(slots, address, &SharedSlot::address);
            if (slot != slots.end()) (is_call ? slot->is_called : slot->is_read) = true;
        });
    }
    for (const SharedSlot& slot : slots) {
        if (slot.is_called && !slot.is_read) redirect_slot(slot.address, slot_at(slot.address), *slot.import);
    }
}

/// The loader adds to the end of its list, behind itself.
void redirect_in_latest(unsigned long long count) {
    unsigned long long left = 0;
    for_each_library([&](const dl_phdr_info&) { return ++left != 0; });
    for_each_library([&](const dl_phdr_info& loaded) {
        if (left-- > count) return true;
        const LoadedLibrary library(loaded);
        if (library.holds(reinterpret_cast<std::uintptr_t>(&loads_met))) return true;
        redirect_call_slots(library);
        redirect_shared_slots(library);
        return true;
    });
}

void meet_new_libraries() {
    for (bool done = false; !done;) {
        unsigned long long loads = 0;
        for_each_library([&](const dl_phdr_info& first) {
            loads = first.dlpi_adds;
            return false;
        });
        if (loads == loads_met) return;
        // The list also shows what another thread has not relocated yet. This waits for the end of its dlopen.
        Dl_info unused;
        dladdr(&unused, &unused);
        for_each_library([&](const dl_phdr_info& first) {
            done = first.dlpi_adds == loads;
            if (done) redirect_in_latest(loads - loads_met.exchange(loads));
            return false;
        });
    }
}

/// A child that is forked during a scan would never get the lock of the loader's list.
void hold_fork_for_scans() {
    ++forks_under_way;
    constexpr timespec millisecond{0, 1'000'000};
    for (int waited = 0; scans_under_way > 0 && waited < 2000; ++waited)
        system_call(SYS_nanosleep, &millisecond, nullptr);
}

template <typename Scan>
void scan_unless_forked(Scan scan) {
    // The child of a fork may have the loader's lock from a thread that it lacks.
    if (system_call(SYS_getpid) != redirecting_process) return;
    const int saved_errno = errno;
    ++scans_under_way;
    if (forks_under_way == 0) scan();
    --scans_under_way;
    errno = saved_errno;
}

}  // namespace

/// dlopen and dlsym search from their caller's address, so nothing of ours can run after them.
extern "C" void mpisample_before_loader_call() {
    scan_unless_forked(meet_new_libraries);
}

extern "C" std::uintptr_t mpisample_bind_slot(std::size_t number) {
    const LazySlot& lazy = lazy_slots[number];
    std::uintptr_t stub = first_call_stub(number);
    scan_unless_forked([&] {
        for_each_library([&](const dl_phdr_info&) {
            if (slot_at(lazy.address) == stub) redirect_at_first_call(lazy);
            return false;
        });
    });
    slot_at(lazy.address).compare_exchange_strong(stub, lazy.way_to_loader);
    return lazy.address;
}

void redirect_imports(std::span<const Import> table) {
    static constinit std::array<Import, 2> loader_calls{};
    if (redirecting_process == 0)
        pthread_atfork(
            hold_fork_for_scans, [] { --forks_under_way; }, nullptr);
    for_each_library([&](const dl_phdr_info&) {
        if (redirecting_process == 0) {
            loader_calls = {{{"dlopen", reinterpret_cast<void*>(mpisample_dlopen), &mpisample_real_dlopen},
                             {"dlsym", reinterpret_cast<void*>(mpisample_dlsym), &mpisample_real_dlsym}}};
            for (const Import& import : loader_calls) wanted_imports.add(import);
        }
        for (const Import& import : table) wanted_imports.add(import);
        redirecting_process = system_call(SYS_getpid);
        loads_met = 0;
        return false;
    });
    is_starting = true;
    mpisample_before_loader_call();
    is_starting = false;
}

}  // namespace mpisample::agent
