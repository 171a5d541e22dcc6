#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace mpisample::agent {

/// Those of a loaded library that name a symbol, and the tables of its symbols.
struct Relocations {
    std::span<const ElfW(Rela)> entries;  ///< Made when it is loaded.
    std::span<const ElfW(Rela)> calls;    ///< For its PLT. They may be made at the first call.
    const std::uint32_t* gnu_hash = nullptr;
    const std::uint32_t* hash = nullptr;
    const ElfW(Sym) * symbols = nullptr;
    const char* names = nullptr;
};

Relocations read_relocations(std::uintptr_t bias, const ElfW(Dyn) * dynamic_section);

}  // namespace mpisample::agent
