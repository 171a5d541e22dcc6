#include "agent/loaded_library.hpp"

#include <algorithm>
#include <cstring>

namespace mpisample::agent {

std::uint32_t symbol_hash(const char* name) {
    std::uint32_t hash = 5381;
    for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<unsigned char>(*name);
    return hash;
}

LoadedLibrary::LoadedLibrary(const dl_phdr_info& loaded)
    : bias_(loaded.dlpi_addr), segments_(loaded.dlpi_phdr, loaded.dlpi_phnum) {
    for (const ElfW(Phdr) & segment : segments_) {
        if (segment.p_type != PT_DYNAMIC) continue;
        dynamic_ = reinterpret_cast<const ElfW(Dyn)*>(bias_ + segment.p_vaddr);
        tables_ = read_relocations(bias_, dynamic_);
    }
}

bool LoadedLibrary::needs(const char* path) const {
    for (const ElfW(Dyn)* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_NEEDED && std::strcmp(basename(tables_.names + entry->d_un.d_val), basename(path)) == 0)
            return true;
    }
    return false;
}

bool LoadedLibrary::holds(std::uintptr_t address) const {
    return std::ranges::any_of(segments_, [&](const ElfW(Phdr) & segment) {
        return segment.p_type == PT_LOAD && address - bias_ - segment.p_vaddr < segment.p_memsz;
    });
}

std::optional<std::uintptr_t> LoadedLibrary::function_named(const char* wanted) const {
    std::optional<std::uintptr_t> found;
    const auto consider = [&](const ElfW(Sym) & symbol) {
        if (symbol.st_shndx == SHN_UNDEF || std::strcmp(name(symbol), wanted) != 0) return;
        const std::uintptr_t address = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC ? bias_ + symbol.st_value : 0;
        found = found.value_or(address) == address ? address : 0;
    };
    if (const std::uint32_t* const table = tables_.gnu_hash) {
        const std::uint32_t bucket_count = table[0], first_hashed = table[1], filter_words = table[2];
        if (bucket_count == 0) return found;
        const std::uint32_t* const buckets = table + 4 + filter_words * (sizeof(ElfW(Addr)) / sizeof *table);
        const std::uint32_t* const hashes = buckets + bucket_count;
        for (std::uint32_t index = buckets[symbol_hash(wanted) % bucket_count]; index != 0; ++index) {
            consider(tables_.symbols[index]);
            if ((hashes[index - first_hashed] & 1) != 0) break;
        }
    } else if (tables_.hash != nullptr) {
        for (const ElfW(Sym) & symbol : std::span(tables_.symbols, tables_.hash[1])) consider(symbol);
    }
    return found;
}

}  // namespace mpisample::agent
