#pragma once

#include <link.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "agent/loader/link_maps.hpp"

namespace mpisample::agent {

/// A library may define a name in several versions.
enum class SymbolVersion : std::uint8_t {
    current,    ///< The one that a program would be linked against today.
    old_if_any  ///< One that is kept for old programs, or else the current one.
};

/// A library or program in memory, read through its own dynamic section and without the dynamic linker's help.
class LoadedLibrary {
public:
    LoadedLibrary() = default;
    explicit LoadedLibrary(const link_map& map);

    /// The link_map's l_name, which is empty for the main program.
    const char* path() const { return path_; }
    std::uintptr_t bias() const { return bias_; }
    ProgramHeaders segments() const { return segments_; }

    /// Whether the address lies between the library's lowest and highest addresses. This reads none of the library's
    /// memory, so it is safe after a dlclose.
    bool spans(std::uintptr_t address) const { return address - start_ < size_; }

    /// Whether the address lies in one of the segments. That is stricter than spans(): the kernel leaves gaps between
    /// the segments of a program and of the dynamic linker, and may put the vDSO there.
    bool holds(std::uintptr_t address) const { return spans(address) && segment_at(address) != nullptr; }

    /// Null if no loaded segment has that address.
    const Elf64_Phdr* segment_at(std::uintptr_t address) const;

    /// The agent is not told of dlclose, so check this before using a stored LoadedLibrary. It costs a system call.
    bool is_still_loaded() const;

    /// Whether it has been unloaded, for use when `newcomer` has just been loaded. is_still_loaded() alone would be
    /// fooled if that is the same file at the same address.
    bool is_gone(const LoadedLibrary& newcomer) const;

    /// The dynamic symbols that it exports, and perhaps some that it imports.
    std::span<const Elf64_Sym> exports() const;
    const char* name_of(const Elf64_Sym& symbol) const { return names_ + symbol.st_name; }
    bool has_name(const Elf64_Sym& symbol, std::string_view name) const {
        return name_of(symbol)[0] == name[0] && name == name_of(symbol);
    }
    std::uintptr_t address_of(const Elf64_Sym& symbol) const { return bias_ + symbol.st_value; }

    /// Calls `visit(symbol)` for its definition of this name, and for each version if there are several.
    template <typename Visit>
    void for_each_definition(std::string_view name, Visit visit) const {
        for (std::uint32_t index = first_in_chain(name); index != 0; index = next_in_chain(index)) {
            if (symbols_[index].st_shndx != SHN_UNDEF && has_name(symbols_[index], name)) visit(symbols_[index]);
        }
    }

    /// The address that a reference to this name would be bound to, or 0 if the library does not define it.
    std::uintptr_t find(std::string_view name, SymbolVersion version = SymbolVersion::current) const;
    bool defines(std::string_view name) const;

    /// Calls `visit(word, symbol)` for each word that a relocation fills with a symbol's address: GOT entries, and
    /// pointers in the library's data.
    template <typename Visit>
    void for_each_reference(Visit visit) const {
        for (const std::span<const Elf64_Rela> table : relocations_) {
            for (const Elf64_Rela& relocation : table) {
                const std::size_t symbol = ELF64_R_SYM(relocation.r_info);
                if (symbol != 0 && relocation.r_addend == 0 && relocation.r_offset % sizeof(std::uintptr_t) == 0)
                    visit(*reinterpret_cast<const std::uintptr_t*>(bias_ + relocation.r_offset), symbols_[symbol]);
            }
        }
    }

private:
    void read_dynamic_section();
    std::uint32_t first_in_chain(std::string_view name) const;
    std::uint32_t next_in_chain(std::uint32_t index) const;

    const char* path_ = "";
    std::uintptr_t bias_ = 0, start_ = 0, size_ = 0;
    ProgramHeaders segments_;
    const Elf64_Dyn* dynamic_ = nullptr;
    Elf64_Dyn first_entry_{};  ///< A copy of dynamic_[0], by which is_still_loaded() recognises the library.
    const Elf64_Sym* symbols_ = nullptr;
    const char* names_ = nullptr;
    const Elf64_Half* versions_ = nullptr;  ///< DT_VERSYM, indexed like `symbols_`. Null if there are no versions.
    std::array<std::span<const Elf64_Rela>, 2> relocations_{};

    // DT_GNU_HASH, or else DT_HASH. Both have a chain of symbols for each bucket.
    bool has_gnu_hash_ = false;
    std::span<const std::uint32_t> buckets_;
    const std::uint32_t* chains_ = nullptr;  ///< By a symbol's index.
    std::uint32_t first_hashed_ = 0;         ///< For DT_GNU_HASH.
    std::uint32_t symbol_count_ = 0;         ///< For DT_HASH.
};

}  // namespace mpisample::agent
