#include "elf/sectionless.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/byte_reader.hpp"

namespace mpisample::elf {
namespace {

using DynamicEntries = std::map<std::int64_t, std::uint64_t>;

DynamicEntries dynamic_entries(base::Bytes segment) {
    DynamicEntries entries;
    for (base::ByteReader reader(segment); reader.remaining() > 0;) {
        const auto entry = reader.read<Elf64_Dyn>();
        if (entry.d_tag == DT_NULL) break;
        entries[entry.d_tag] = entry.d_un.d_val;
    }
    return entries;
}

/// No dynamic tag gives the size of the symbol table, but linkers put another dynamic table directly after it.
std::uint64_t symbol_table_size(DynamicEntries entries) {
    std::uint64_t size = UINT64_MAX;
    for (const std::int64_t tag : {DT_STRTAB, DT_HASH, DT_GNU_HASH, DT_VERSYM, DT_VERDEF, DT_VERNEED, DT_RELA})
        if (entries[tag] > entries[DT_SYMTAB]) size = std::min(size, entries[tag] - entries[DT_SYMTAB]);
    return size == UINT64_MAX ? 0 : size;
}

/// The address of .eh_frame, from eh_frame_ptr in .eh_frame_hdr. 0 unless its encoding is DW_EH_PE_pcrel |
/// DW_EH_PE_sdata4.
std::uint64_t eh_frame_address(base::Bytes header, std::uint64_t header_address) {
    constexpr std::uint8_t relative_four_bytes = 0x1b;
    base::ByteReader reader(header);
    const auto fields = reader.read<std::array<std::uint8_t, 4>>();
    const auto offset = static_cast<std::uint64_t>(reader.read<std::int32_t>());
    return fields[1] == relative_four_bytes ? header_address + fields.size() + offset : 0;
}

}  // namespace

std::vector<Section> sections_from_segments(const Image& image) {
    std::vector<Section> sections(1);
    const auto add = [&](std::string_view name, Elf64_Word type, std::uint64_t address, std::uint64_t size) {
        const base::Bytes rest = address != 0 ? image.bytes_at(address) : base::Bytes{};
        const base::Bytes bytes = rest.first(std::min<std::uint64_t>(size, rest.size()));
        sections.push_back({name, {0, type, SHF_ALLOC, address, 0, bytes.size(), 0, 0, 1, 0}, bytes});
    };
    for (const Elf64_Phdr& segment : image.segments()) {
        if (segment.p_type == PT_NOTE) {
            add(".note", SHT_NOTE, segment.p_vaddr, segment.p_filesz);
            sections.back().header.sh_addralign = segment.p_align;
        } else if (segment.p_type == PT_GNU_EH_FRAME) {
            add(".eh_frame", SHT_PROGBITS, eh_frame_address(image.bytes_of(segment), segment.p_vaddr), UINT64_MAX);
        } else if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
            add(".text", SHT_PROGBITS, segment.p_vaddr, segment.p_filesz);
        } else if (segment.p_type == PT_DYNAMIC) {
            DynamicEntries entries = dynamic_entries(image.bytes_of(segment));
            add(".rela.dyn", SHT_RELA, entries[DT_RELA], entries[DT_RELASZ]);
            add(".dynstr", SHT_STRTAB, entries[DT_STRTAB], entries[DT_STRSZ]);
            add(".dynsym", SHT_DYNSYM, entries[DT_SYMTAB], symbol_table_size(entries));
            sections.back().header.sh_link = static_cast<Elf64_Word>(sections.size() - 2);
        }
    }
    return sections;
}

}  // namespace mpisample::elf
