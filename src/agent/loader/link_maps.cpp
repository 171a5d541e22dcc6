#include "agent/loader/link_maps.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "arch/system_call.hpp"

namespace mpisample::agent {
namespace {

/// glibc's struct dl_find_object, which older headers lack.
struct FoundObject {
    std::uint64_t flags;
    void *start, *end;
    const link_map* map;
    std::array<std::uint64_t, 8> rest;
};
int (*find_object)(const void*, FoundObject*);

const link_map* first_map;
ProgramHeaders program_headers;

}  // namespace

bool is_readable(std::uintptr_t address) {
    // The kernel copies the new mask before it rejects the operation.
    return address != 0 && system_call(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(std::uint64_t)) == -EINVAL;
}

void find_program() {
    first_map = _r_debug.r_map;
    program_headers = {reinterpret_cast<const Elf64_Phdr*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
}

void find_loader_lookup() {
    find_object = reinterpret_cast<decltype(find_object)>(dlsym(RTLD_DEFAULT, "_dl_find_object"));
    if (find_object == nullptr) dlerror();
}

const link_map& program_map() {
    return *first_map;
}

const link_map* link_map_near(std::uintptr_t address, bool include_half_loaded) {
    if (find_object != nullptr) {
        FoundObject found;
        if (find_object(reinterpret_cast<void*>(address), &found) == 0) return found.map;
        if (!include_half_loaded) return nullptr;
    }
    if (_r_debug.r_state == r_debug::RT_DELETE) return nullptr;
    const link_map* nearest = nullptr;
    for (const link_map* map = first_map; map != nullptr; map = map->l_next) {
        if (map->l_addr <= address && (nearest == nullptr || map->l_addr > nearest->l_addr)) nearest = map;
    }
    return nearest;
}

bool list_is_being_shortened() {
    return find_object == nullptr && _r_debug.r_state == r_debug::RT_DELETE;
}

ProgramHeaders headers_of(const link_map& map) {
    if (&map == first_map) return program_headers;
    // The load bias is the start only of a file whose addresses begin at 0.
    FoundObject found;
    const bool knows_start = find_object != nullptr && find_object(map.l_ld, &found) == 0;
    const auto start = knows_start ? reinterpret_cast<std::uintptr_t>(found.start) : map.l_addr;
    const auto* file = reinterpret_cast<const Elf64_Ehdr*>(start);
    if (!is_readable(start) || std::memcmp(file->e_ident, ELFMAG, SELFMAG) != 0) return {};
    const ProgramHeaders headers{reinterpret_cast<const Elf64_Phdr*>(start + file->e_phoff), file->e_phnum};
    const bool readable = !headers.empty() && is_readable(reinterpret_cast<std::uintptr_t>(&headers.front())) &&
                          is_readable(reinterpret_cast<std::uintptr_t>(&headers.back().p_align));
    return readable ? headers : ProgramHeaders();
}

}  // namespace mpisample::agent
