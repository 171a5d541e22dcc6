#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <span>

#include "agent/relocations.hpp"

namespace mpisample::agent {

/// That of DT_GNU_HASH.
std::uint32_t symbol_hash(const char* name);

/// The dynamic tables of a library or program, read without the loader's help.
class LoadedLibrary {
public:
    explicit LoadedLibrary(const dl_phdr_info& loaded);

    std::uintptr_t bias() const { return bias_; }
    std::span<const ElfW(Phdr)> segments() const { return segments_; }
    bool holds(std::uintptr_t address) const;

    /// Whether it was linked against the library that has this path.
    bool needs(const char* path) const;

    std::span<const ElfW(Rela)> data_relocations() const { return tables_.entries; }
    std::span<const ElfW(Rela)> call_relocations() const { return tables_.calls; }
    const ElfW(Sym) & symbol(const ElfW(Rela) & relocation) const {
        return tables_.symbols[ELF64_R_SYM(relocation.r_info)];
    }
    const char* name(const ElfW(Sym) & symbol) const { return tables_.names + symbol.st_name; }

    /// Nothing if the library does not define the name. 0 if it is no plain function, or its versions differ.
    std::optional<std::uintptr_t> function_named(const char* wanted) const;

private:
    std::uintptr_t bias_;
    std::span<const ElfW(Phdr)> segments_;
    const ElfW(Dyn) * dynamic_ = nullptr;
    Relocations tables_;
};

}  // namespace mpisample::agent
