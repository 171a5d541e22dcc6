#include "agent/loader/loaded_library.hpp"

#include <sys/auxv.h>

#include <algorithm>

namespace mpisample::agent {
namespace {

std::uint32_t gnu_hash(std::string_view name) {
    std::uint32_t hash = 5381;
    for (const unsigned char letter : name) hash = hash * 33 + letter;
    return hash;
}

/// "Hash Table" in the System V ABI.
std::uint32_t system_v_hash(std::string_view name) {
    std::uint32_t hash = 0;
    for (const unsigned char letter : name) {
        hash = (hash << 4) + letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    return hash;
}

}  // namespace

LoadedLibrary::LoadedLibrary(const link_map& map)
    : path_(map.l_name), bias_(map.l_addr), segments_(headers_of(map)), dynamic_(map.l_ld) {
    for (const Elf64_Phdr& segment : segments_) {
        if (segment.p_type != PT_LOAD) continue;
        if (size_ == 0) start_ = bias_ + segment.p_vaddr;
        size_ = bias_ + segment.p_vaddr + segment.p_memsz - start_;
    }
    if (holds(reinterpret_cast<std::uintptr_t>(dynamic_))) read_dynamic_section();
}

void LoadedLibrary::read_dynamic_section() {
    first_entry_ = *dynamic_;
    const auto value = [this](Elf64_Sxword tag) {
        const Elf64_Dyn* entry = dynamic_;
        while (entry->d_tag != tag && entry->d_tag != DT_NULL) ++entry;
        return entry->d_tag == tag ? entry->d_un.d_val : 0;
    };
    // glibc relocates these pointers in place, unless the dynamic section is read-only. So accept both forms.
    const auto point = [&]<typename Element>(const Element*& pointer, Elf64_Sxword tag) {
        const std::uintptr_t address = value(tag);
        pointer = reinterpret_cast<const Element*>(address == 0 || holds(address) ? address : address + bias_);
        return pointer != nullptr;
    };
    if (!point(symbols_, DT_SYMTAB) || !point(names_, DT_STRTAB)) return;
    point(versions_, DT_VERSYM);

    const Elf64_Rela* relocations = nullptr;
    // Skip the DT_RELACOUNT relative relocations at the start. They name no symbol, and are most of a large library's.
    if (point(relocations, DT_RELA))
        relocations_[0] = {relocations + value(DT_RELACOUNT), relocations + value(DT_RELASZ) / sizeof *relocations};
    if (point(relocations, DT_JMPREL)) relocations_[1] = {relocations, value(DT_PLTRELSZ) / sizeof *relocations};

    // DT_GNU_HASH: the number of buckets, the first hashed symbol, the size of a Bloom filter in 64-bit words, a shift;
    // then that filter, the buckets and the chains. DT_HASH: the numbers of buckets and of symbols; buckets; chains.
    const std::uint32_t* table = nullptr;
    has_gnu_hash_ = point(table, DT_GNU_HASH);
    if (has_gnu_hash_) {
        const std::uint32_t bloom_filter_words = 2 * table[2];
        buckets_ = {table + 4 + bloom_filter_words, table[0]};
        first_hashed_ = table[1];
    } else if (point(table, DT_HASH)) {
        buckets_ = {table + 2, table[0]};
        symbol_count_ = table[1];
    }
    chains_ = buckets_.data() + buckets_.size() - first_hashed_;
}

const Elf64_Phdr* LoadedLibrary::segment_at(std::uintptr_t address) const {
    const auto found = std::ranges::find_if(segments_, [&](const Elf64_Phdr& segment) {
        return segment.p_type == PT_LOAD && address - bias_ - segment.p_vaddr < segment.p_memsz;
    });
    return found != segments_.end() ? &*found : nullptr;
}

bool LoadedLibrary::is_still_loaded() const {
    return is_readable(reinterpret_cast<std::uintptr_t>(dynamic_)) && dynamic_->d_tag == first_entry_.d_tag &&
           dynamic_->d_un.d_val == first_entry_.d_un.d_val;
}

bool LoadedLibrary::is_gone(const LoadedLibrary& newcomer) const {
    return newcomer.holds(reinterpret_cast<std::uintptr_t>(dynamic_)) || !is_still_loaded();
}

std::uint32_t LoadedLibrary::first_in_chain(std::string_view name) const {
    return buckets_.empty() ? 0 : buckets_[(has_gnu_hash_ ? gnu_hash(name) : system_v_hash(name)) % buckets_.size()];
}

/// In DT_GNU_HASH a chain is a run of consecutive symbols, and bit 0 marks its last. In DT_HASH it is a linked list.
std::uint32_t LoadedLibrary::next_in_chain(std::uint32_t index) const {
    if (!has_gnu_hash_) return chains_[index];
    return (chains_[index] & 1) != 0 ? 0 : index + 1;
}

std::span<const Elf64_Sym> LoadedLibrary::exports() const {
    if (buckets_.empty()) return {};
    if (!has_gnu_hash_) return {symbols_, symbol_count_};
    std::uint32_t end = first_hashed_;
    for (std::uint32_t index = std::ranges::max(buckets_); index != 0; index = next_in_chain(index)) end = index + 1;
    return {symbols_ + first_hashed_, symbols_ + end};
}

std::uintptr_t LoadedLibrary::find(std::string_view name, SymbolVersion version) const {
    constexpr Elf64_Half hidden_version = 0x8000;
    const Elf64_Sym* found = nullptr;
    for_each_definition(name, [&](const Elf64_Sym& symbol) {
        const bool is_old = versions_ != nullptr && (versions_[&symbol - symbols_] & hidden_version) != 0;
        if (version == SymbolVersion::current ? !is_old : is_old || found == nullptr) found = &symbol;
    });
    if (found == nullptr) return 0;
    if (ELF64_ST_TYPE(found->st_info) != STT_GNU_IFUNC) return address_of(*found);
    return reinterpret_cast<std::uintptr_t (*)(unsigned long)>(address_of(*found))(getauxval(AT_HWCAP));
}

bool LoadedLibrary::defines(std::string_view name) const {
    bool is_found = false;
    for_each_definition(name, [&](const Elf64_Sym&) { is_found = true; });
    return is_found;
}

}  // namespace mpisample::agent
