#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace mpisample::agent {

/// Those of a loaded library that name a symbol and are made when it is loaded.
struct Relocations {
    std::span<const ElfW(Rela)> entries;
    const ElfW(Sym) * symbols = nullptr;
    const char* names = nullptr;
};

Relocations read_relocations(std::uintptr_t bias, const ElfW(Dyn) * dynamic_section);

}  // namespace mpisample::agent
