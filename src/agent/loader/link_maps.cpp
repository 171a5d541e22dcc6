#include "agent/loader/link_maps.hpp"

#include <sys/auxv.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <cerrno>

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

/// Three members of the private part of glibc's link_map, which every release has had in this order.
struct HeaderMembers {
    const Elf64_Phdr* l_phdr;
    Elf64_Addr l_entry;
    Elf64_Half l_phnum;
};

const HeaderMembers& header_members_at(const link_map& map, std::size_t offset) {
    return *reinterpret_cast<const HeaderMembers*>(reinterpret_cast<const char*>(&map) + offset);
}

/// Finds the offset of HeaderMembers in a link_map, which differs between releases of glibc, or returns 0. It searches
/// the program's link_map for the values of AT_PHDR and AT_PHNUM. Going by each file's ELF header instead would not do:
/// patchelf can move the program headers so that e_phoff does not lead to them in memory.
std::size_t find_header_members() {
    constexpr std::size_t farthest = 1024;
    const std::uintptr_t headers = getauxval(AT_PHDR), count = getauxval(AT_PHNUM);
    for (std::size_t offset = sizeof(link_map); offset < farthest; offset += sizeof(void*)) {
        const HeaderMembers& members = header_members_at(program_map(), offset);
        if (reinterpret_cast<std::uintptr_t>(members.l_phdr) == headers && members.l_phnum == count) return offset;
    }
    return 0;
}

}  // namespace

constinit void* dl_find_object = nullptr;

bool is_readable(std::uintptr_t address) {
    // rt_sigprocmask reads the new mask before it checks `how`, so it fails with EFAULT or EINVAL and changes nothing.
    return address != 0 && system_call(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(std::uint64_t)) == -EINVAL;
}

const link_map* link_map_near(std::uintptr_t address, bool include_half_loaded) {
    if (const auto find = reinterpret_cast<int (*)(std::uintptr_t, FoundObject*)>(dl_find_object)) {
        FoundObject found;
        if (find(address, &found) == 0) return found.map;
        if (!include_half_loaded) return nullptr;
    }
    if (_r_debug.r_state == r_debug::RT_DELETE) return nullptr;
    const link_map* nearest = nullptr;
    for (const link_map* map = &program_map(); map != nullptr; map = map->l_next) {
        if (map->l_addr <= address && (nearest == nullptr || map->l_addr > nearest->l_addr)) nearest = map;
    }
    return nearest;
}

bool must_wait_for_dlclose() {
    return dl_find_object == nullptr && _r_debug.r_state == r_debug::RT_DELETE;
}

ProgramHeaders headers_of(const link_map& map) {
    static constinit std::atomic<std::size_t> offset = 0;
    if (offset == 0) offset = find_header_members();
    if (offset == 0) return {};
    const HeaderMembers& members = header_members_at(map, offset);
    return {members.l_phdr, members.l_phnum};
}

}  // namespace mpisample::agent
