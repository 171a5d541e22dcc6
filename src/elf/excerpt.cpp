#include "elf/excerpt.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <utility>

#include "base/byte_reader.hpp"
#include "elf/plt_stub.hpp"
#include "unwind/entries.hpp"

namespace mpisample::elf {
namespace {

/// The range, clipped to the end of the bytes.
base::Bytes part_of(base::Bytes bytes, std::uint64_t offset, std::uint64_t size) {
    const base::Bytes rest = bytes.subspan(std::min<std::uint64_t>(offset, bytes.size()));
    return rest.first(std::min<std::uint64_t>(size, rest.size()));
}

template <typename Entry>
Entry read_at(base::Bytes bytes, std::uint64_t offset) {
    return base::ByteReader(part_of(bytes, offset, sizeof(Entry))).read<Entry>();
}

base::Bytes record_at(const unwind::FrameTables& tables, std::uint64_t position) {
    return part_of(tables.segment, position, unwind::end_of_record(tables, position).value_or(position) - position);
}

}  // namespace

bool Excerpt::is_possible(const Image& image) {
    const auto is_low = [](const Section& section) {
        return section.header.sh_addr + section.bytes.size() <= UINT32_MAX;
    };
    return image.header().e_shoff != 0 && image.header().e_shstrndx < image.header().e_shnum &&
           image.header().e_shnum == image.sections().size() && image.file().size() <= UINT32_MAX &&
           std::ranges::all_of(image.sections(), is_low);
}

Excerpt::Excerpt(Image image)
    : image_(std::move(image)),
      frame_checksum_(checksum_of_frame()),
      dynamic_symbols_(index_symbols(SHT_DYNSYM)),
      all_symbols_(index_symbols(SHT_SYMTAB)) {
    for (const base::Bytes part : frame()) add(part);
    // Fedora and RHEL keep local symbols in this compressed section (MiniDebugInfo), which cannot be split.
    if (const Section* section = image_.section(".gnu_debugdata")) add(section->bytes);
}

/// The parts that every excerpt needs to be an ELF file of this build: the headers, the sections' names, the build id
/// and the debug link.
std::vector<base::Bytes> Excerpt::frame() const {
    const Elf64_Ehdr& header = image_.header();
    std::vector<base::Bytes> parts = {part_of(file(), 0, sizeof header),
                                      part_of(file(), header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)),
                                      part_of(file(), header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)),
                                      image_.sections()[header.e_shstrndx].bytes};
    for (const Section& section : image_.sections()) {
        const bool is_loaded_note = section.header.sh_type == SHT_NOTE && (section.header.sh_flags & SHF_ALLOC) != 0;
        if (is_loaded_note || section.name == ".gnu_debuglink") parts.push_back(section.bytes);
    }
    std::erase_if(parts, [](base::Bytes part) { return part.empty(); });
    return parts;
}

std::uint32_t Excerpt::checksum_of_frame() const {
    std::uint32_t checksum = 0;
    for (const base::Bytes part : frame()) checksum = libdeflate_crc32(checksum, part.data(), part.size());
    return checksum;
}

Excerpt::SymbolTable Excerpt::index_symbols(std::uint32_t table_type) const {
    const std::vector<Section>& sections = image_.sections();
    const auto section = std::ranges::find(sections, table_type, [](const Section& s) { return s.header.sh_type; });
    if (section == sections.end() || section->header.sh_link >= sections.size()) return {};

    SymbolTable table{section->bytes, sections[section->header.sh_link].bytes, {}, {}};
    base::ByteReader reader(table.entries);
    for (std::uint32_t number = 0; reader.remaining() >= sizeof(Elf64_Sym); ++number) {
        const auto symbol = reader.read<Elf64_Sym>();
        if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS) continue;
        const unsigned type = ELF64_ST_TYPE(symbol.st_info);
        const bool is_label = type == STT_NOTYPE && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL;
        if (type == STT_FUNC || type == STT_GNU_IFUNC || is_label)
            table.code.add(symbol.st_value, symbol.st_size, number);
        if (type == STT_OBJECT && table_type == SHT_DYNSYM) table.objects.add(symbol.st_value, symbol.st_size, number);
    }
    return table;
}

void Excerpt::index_relocations() {
    if (std::exchange(has_indexed_relocations_, true)) return;
    std::vector<Elf64_Phdr> code = image_.segments();
    std::erase_if(code,
                  [](const Elf64_Phdr& segment) { return segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0; });

    image_.for_each_relocation([&](const Relocation& relocation, base::Bytes source_bytes) {
        if (relocation.kind == arch::RelocationKind::other || source_bytes.empty()) return;
        const RelocationSource source{static_cast<std::uint32_t>(source_bytes.data() - file().data()),
                                      static_cast<std::uint32_t>(relocation.place)};
        if (relocation.kind != arch::RelocationKind::relative) return got_entries_.add(relocation.place, 0, source);
        const auto target = static_cast<std::uint64_t>(relocation.addend);
        const auto holds_target = [&](const Elf64_Phdr& segment) { return target - segment.p_vaddr < segment.p_memsz; };
        if (std::ranges::any_of(code, holds_target)) pointers_.add(target, 0, source);
    });
}

/// Returns false if the part is empty or has been added before.
bool Excerpt::add(base::Bytes part) {
    if (part.empty()) return false;
    const auto offset = static_cast<std::uint64_t>(part.data() - file().data());
    if (!given_.insert(offset << 32 | part.size()).second) return false;
    new_parts_.push_back(part);
    return true;
}

void Excerpt::add_symbol(const SymbolTable& table, std::uint32_t number) {
    const base::Bytes entry = part_of(table.entries, number * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
    if (!add(entry)) return;
    const Elf64_Word name = read_at<Elf64_Sym>(entry, 0).st_name;
    add(part_of(table.names, name, string_at(table.names, name).size() + 1));
}

/// Adds all aliases, since the reader chooses among them. True if one of them has a size that covers the address.
bool Excerpt::add_symbols_at(std::uint64_t address) {
    bool is_covered = false;
    for (const SymbolTable* table : {&dynamic_symbols_, &all_symbols_}) {
        for (const auto& symbol : table->code.at(address)) {
            add_symbol(*table, symbol.value);
            is_covered |= symbol.size != 0;
        }
    }
    return is_covered;
}

void Excerpt::add_stub(const Section& plt, std::uint64_t address) {
    // A reader tells the size of all stubs from the first ones in the section.
    constexpr std::size_t telling_bytes = 64;
    add(part_of(plt.bytes, 0, telling_bytes));
    const PltStub stub = plt_stub_at(image_, plt, address);
    add(part_of(plt.bytes, stub.range.start - plt.header.sh_addr, stub.range.end - stub.range.start));
    if (!stub.slot) return;
    index_relocations();
    for (const auto& slot : got_entries_.at(*stub.slot)) {
        add(part_of(file(), slot.value.offset, sizeof(Elf64_Rela)));
        const auto entry = read_at<Elf64_Rela>(file(), slot.value.offset);
        add_symbol(dynamic_symbols_, ELF64_R_SYM(entry.r_info));
        // The GOT entry of an IFUNC has no symbol, but its addend is the address of the resolver.
        if (entry.r_addend != 0) add_symbols_at(static_cast<std::uint64_t>(entry.r_addend));
    }
}

/// Adds the FDE at or before the address, which gives the bounds of a function without a symbol, and that FDE's CIE.
void Excerpt::add_unwind_record(std::uint64_t address) {
    if (!unwind_tables_) unwind_tables_.emplace(file());
    const unwind::FrameTables* const tables = unwind_tables_->tables();
    for (std::size_t count = tables != nullptr ? unwind::fdes_up_to(*tables, address) : 0; count > 0; --count) {
        const auto fde = unwind::fde_at(*tables, count - 1);
        if (!fde) return;
        if (fde->begin == fde->end) continue;
        const auto entry = read_at<unwind::IndexEntry>(tables->index, (count - 1) * sizeof(unwind::IndexEntry));
        const std::uint64_t position = tables->hdr_address + entry.fde - tables->segment_address;
        if (!add(record_at(*tables, position))) return;
        // The word after the length is the distance from itself back to the CIE (LSB, "The .eh_frame section").
        const std::uint64_t cie_pointer = position + sizeof(std::uint32_t);
        add(record_at(*tables, cie_pointer - read_at<std::uint32_t>(tables->segment, cie_pointer)));
        return add_pointer_to(fde->begin);
    }
}

/// Reports name a function without a symbol after the first exported object that points to it, such as a C++ vtable.
void Excerpt::add_pointer_to(std::uint64_t function) {
    index_relocations();
    for (const auto& pointer : pointers_.at(function)) {
        auto holders = dynamic_symbols_.objects.at(pointer.value.place);
        std::erase_if(holders, [](const auto& holder) { return holder.size == 0; });
        if (holders.empty()) continue;
        for (const auto& holder : holders) add_symbol(dynamic_symbols_, holder.value);
        add(part_of(file(), pointer.value.offset, sizeof(Elf64_Rela)));
        if (const Section* packed = image_.section(".relr.dyn")) add(packed->bytes);
        return;
    }
}

std::vector<base::Bytes> Excerpt::parts_for(std::span<const std::uint64_t> addresses) {
    for (const std::uint64_t address : addresses) {
        if (add_symbols_at(address)) continue;
        if (const Section* plt = plt_section_at(image_, address)) add_stub(*plt, address);
        add_unwind_record(address);
        // The preceding symbol may be that of an assembly routine, which has no size but covers the address.
        add_symbols_at(
            std::max(dynamic_symbols_.code.last_start_up_to(address), all_symbols_.code.last_start_up_to(address)));
    }
    std::ranges::sort(new_parts_, {}, &base::Bytes::data);
    return std::exchange(new_parts_, {});
}

}  // namespace mpisample::elf
