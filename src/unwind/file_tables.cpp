#include "unwind/file_tables.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/byte_reader.hpp"
#include "unwind/entries.hpp"

namespace mpisample::unwind {
namespace {

using FileBytes = std::span<const std::uint8_t>;

/// Empty unless the whole range lies within the file.
FileBytes bytes_at(FileBytes file, std::uint64_t offset, std::uint64_t size) {
    base::ByteReader reader(file);
    reader.seek(offset);
    return reader.take(size);
}

template <typename Header>
std::vector<Header> headers_at(FileBytes file, std::uint64_t offset, std::uint16_t count) {
    const FileBytes bytes = bytes_at(file, offset, count * sizeof(Header));
    std::vector<Header> headers(bytes.size() / sizeof(Header));
    if (!bytes.empty()) std::memcpy(headers.data(), bytes.data(), bytes.size());
    return headers;
}

std::optional<FrameTables> from_section(FileBytes file, const Elf64_Ehdr& elf, const Segments& segments) {
    using namespace std::string_view_literals;
    constexpr std::string_view wanted = ".eh_frame\0"sv;
    const auto sections = headers_at<Elf64_Shdr>(file, elf.e_shoff, elf.e_shnum);
    if (elf.e_shstrndx >= sections.size()) return std::nullopt;
    for (const Elf64_Shdr& section : sections) {
        const FileBytes name = bytes_at(file, sections[elf.e_shstrndx].sh_offset + section.sh_name, wanted.size());
        if (section.sh_type == SHT_NOBITS || (section.sh_flags & SHF_COMPRESSED) != 0 ||
            !std::ranges::equal(name, wanted))
            continue;
        FrameTables tables = segments.code_only();
        tables.segment = bytes_at(file, section.sh_offset, section.sh_size);
        tables.segment_address = tables.hdr_address = section.sh_addr;
        return tables;
    }
    return std::nullopt;
}

bool has_sorted_index(const FrameTables& tables) {
    std::int32_t last = INT32_MIN;
    for (base::ByteReader index(tables.index); index.remaining() > 0;) {
        const std::int32_t function = index.read<IndexEntry>().function;
        if (function < std::exchange(last, function)) return false;
    }
    return !tables.index.empty();
}

/// `is_section` says that tables.segment is exactly the section. A zero terminator before its end then only ends one
/// object file's records, and is skipped.
std::vector<IndexEntry> sorted_index(const FrameTables& tables, bool is_section) {
    std::vector<IndexEntry> index;
    std::uint64_t position = 0;
    while (position < tables.segment.size()) {
        const auto next = end_of_record(tables, position);
        if (!next) {
            if (!is_section || base::ByteReader(tables.segment.subspan(position)).read<std::uint32_t>() != 0) break;
            position += sizeof(std::uint32_t);
            continue;
        }
        if (const auto fde = parse_fde(tables, position); fde && fde->begin != 0) {
            const auto function = static_cast<std::int64_t>(fde->begin - tables.hdr_address);
            const auto record = static_cast<std::int64_t>(tables.segment_address + position - tables.hdr_address);
            if (std::in_range<std::int32_t>(function) && std::in_range<std::int32_t>(record)) {
                index.push_back({static_cast<std::int32_t>(function), static_cast<std::int32_t>(record)});
            }
        }
        position = *next;
    }
    std::ranges::sort(index, {}, &IndexEntry::function);
    return index;
}

std::optional<Elf64_Ehdr> header_of(FileBytes file) {
    const auto elf = base::ByteReader(file).read<Elf64_Ehdr>();
    if (std::memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 || elf.e_ident[EI_CLASS] != ELFCLASS64) return std::nullopt;
    return elf;
}

}  // namespace

FileTables::FileTables(std::span<const std::uint8_t> elf_file) {
    const auto elf = header_of(elf_file);
    if (!elf) return;
    const auto headers = headers_at<Elf64_Phdr>(elf_file, elf->e_phoff, elf->e_phnum);
    const Segments segments(headers, elf_file);

    tables_ = segments.from_header();
    if (tables_ && has_sorted_index(*tables_)) return;
    const auto of_section = from_section(elf_file, *elf, segments);
    if (of_section) tables_ = of_section;
    make_index(of_section.has_value());
}

FileTables::FileTables(std::span<const std::uint8_t> elf_file, std::span<const std::uint8_t> debug_frame) {
    const auto elf = header_of(elf_file);
    if (!elf) return;
    const auto headers = headers_at<Elf64_Phdr>(elf_file, elf->e_phoff, elf->e_phnum);
    FrameTables tables = Segments(headers, elf_file).code_only();
    tables.segment = debug_frame;
    tables.segment_address = tables.hdr_address = 0;
    tables.section = FrameSection::debug_frame;
    tables_ = tables;
    make_index(true);
}

void FileTables::make_index(bool is_section) {
    if (!tables_) return;
    own_index_ = sorted_index(*tables_, is_section);
    tables_->index = {reinterpret_cast<const std::uint8_t*>(own_index_.data()), own_index_.size() * sizeof(IndexEntry)};
    if (own_index_.empty()) tables_.reset();
}

}  // namespace mpisample::unwind
