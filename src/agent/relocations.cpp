#include "agent/relocations.hpp"

namespace mpisample::agent {

Relocations read_relocations(std::uintptr_t bias, const ElfW(Dyn) * dynamic_section) {
    // glibc relocates these pointers unless the section is read-only.
    const auto address = [bias](std::uintptr_t value) { return value < bias ? value + bias : value; };
    Relocations found;
    const ElfW(Rela)* first = nullptr;
    const ElfW(Rela)* first_call = nullptr;
    std::size_t count = 0;
    std::size_t call_count = 0;
    std::size_t without_symbol = 0;
    for (const ElfW(Dyn)* entry = dynamic_section; entry->d_tag != DT_NULL; ++entry) {
        const std::uintptr_t value = entry->d_un.d_val;
        if (entry->d_tag == DT_RELA) first = reinterpret_cast<const ElfW(Rela)*>(address(value));
        if (entry->d_tag == DT_RELASZ) count = value / sizeof *first;
        if (entry->d_tag == DT_RELACOUNT) without_symbol = value;
        if (entry->d_tag == DT_JMPREL) first_call = reinterpret_cast<const ElfW(Rela)*>(address(value));
        if (entry->d_tag == DT_PLTRELSZ) call_count = value / sizeof *first;
        if (entry->d_tag == DT_GNU_HASH) found.gnu_hash = reinterpret_cast<const std::uint32_t*>(address(value));
        if (entry->d_tag == DT_HASH) found.hash = reinterpret_cast<const std::uint32_t*>(address(value));
        if (entry->d_tag == DT_SYMTAB) found.symbols = reinterpret_cast<const ElfW(Sym)*>(address(value));
        if (entry->d_tag == DT_STRTAB) found.names = reinterpret_cast<const char*>(address(value));
    }
    if (first != nullptr && without_symbol < count) found.entries = {first + without_symbol, first + count};
    if (first_call != nullptr) found.calls = {first_call, call_count};
    return found;
}

}  // namespace mpisample::agent
