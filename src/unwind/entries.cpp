#include "unwind/entries.hpp"

#include <dwarf.h>

#include <algorithm>

#include "unwind/encoding.hpp"

namespace mpisample::unwind {
namespace {

/// A reader that is positioned after the record's length field, and cannot read past the record's end.
base::ByteReader open_record(const FrameTables& tables, std::uint64_t position) {
    base::ByteReader outer(tables.segment);
    outer.seek(position);
    std::uint64_t length = outer.read<std::uint32_t>();
    if (length == 0xffffffff) length = outer.read<std::uint64_t>();
    if (length == 0 || length > outer.remaining()) outer.fail();
    if (!outer.ok()) return outer;
    base::ByteReader record(tables.segment.first(outer.position() + length));
    record.seek(outer.position());
    return record;
}

Fde::Program rest_of(const base::ByteReader& record) {
    return {record.position(), record.position() + record.remaining()};
}

/// Reads the field after a record's length. Returns the position of the FDE's CIE, or nothing if the record is a CIE.
/// In .eh_frame the field is a distance backwards, and 0 in a CIE. In .debug_frame it is an offset, and all ones in a
/// CIE.
std::optional<std::uint64_t> read_cie_pointer(const FrameTables& tables, base::ByteReader& record,
                                              std::uint64_t start) {
    const std::uint64_t here = record.position();
    if (tables.section == FrameSection::eh_frame) {
        const std::uint64_t back = record.read<std::uint32_t>();
        return back != 0 ? std::optional(here - back) : std::nullopt;
    }
    const bool is_wide = here - start > sizeof(std::uint32_t);
    const std::uint64_t pointer = is_wide ? record.read<std::uint64_t>() : record.read<std::uint32_t>();
    return pointer != (is_wide ? UINT64_MAX : UINT32_MAX) ? std::optional(pointer) : std::nullopt;
}

struct Cie {
    Fde inherited;
    bool has_augmentation_data = false;
    std::uint8_t lsda_encoding = DW_EH_PE_omit;
};

void read_augmentation(base::ByteReader& record, base::ByteReader letters, Cie& cie) {
    const char first = letters.read<char>();
    if (first == 0) return;
    if (first != 'z') return record.fail();
    cie.has_augmentation_data = true;
    const std::uint64_t size = record.uleb128();
    base::ByteReader data(record.take(size));
    while (const char letter = letters.read<char>()) {
        switch (letter) {
            case 'R': cie.inherited.pointer_encoding = data.read<std::uint8_t>(); break;
            case 'L': cie.lsda_encoding = data.read<std::uint8_t>(); break;
            case 'P': read_encoded(data, data.read<std::uint8_t>() & 0x0fU, 0); break;
            case 'S': cie.inherited.is_signal_frame = true; break;
            case 'B':         // Return addresses are signed with the B key.
            case 'G': break;  // The stack has memory tags.
            default: return record.fail();
        }
    }
    if (!data.ok()) record.fail();
}

std::optional<Cie> parse_cie(const FrameTables& tables, std::uint64_t position) {
    constexpr int most_letters = 8;
    base::ByteReader record = open_record(tables, position);
    if (read_cie_pointer(tables, record, position)) return std::nullopt;
    const auto version = record.read<std::uint8_t>();
    if (version != 1 && version != 3 && version != 4) return std::nullopt;
    const base::ByteReader letters = record;
    for (int count = 0; record.read<char>() != 0; ++count) {
        if (count == most_letters) return std::nullopt;
    }

    // The sizes of an address and of a segment selector.
    if (version == 4 && record.read<std::array<std::uint8_t, 2>>() != std::array<std::uint8_t, 2>{8, 0})
        return std::nullopt;

    Cie cie;
    cie.inherited.code_alignment = record.uleb128();
    cie.inherited.data_alignment = record.sleb128();
    cie.inherited.return_column = version == 1 ? record.read<std::uint8_t>() : record.uleb128();
    read_augmentation(record, letters, cie);
    if (!record.ok()) return std::nullopt;
    cie.inherited.initial_instructions = rest_of(record);
    return cie;
}

}  // namespace

std::optional<std::uint64_t> end_of_record(const FrameTables& tables, std::uint64_t position) {
    const base::ByteReader record = open_record(tables, position);
    if (!record.ok()) return std::nullopt;
    return rest_of(record).end;
}

std::optional<Fde> parse_fde(const FrameTables& tables, std::uint64_t position) {
    base::ByteReader record = open_record(tables, position);
    const std::optional<std::uint64_t> cie_position = read_cie_pointer(tables, record, position);
    const std::optional<Cie> cie = cie_position ? parse_cie(tables, *cie_position) : std::nullopt;
    if (!cie) return std::nullopt;

    Fde fde = cie->inherited;
    fde.begin = read_encoded(record, fde.pointer_encoding, tables.segment_address);
    fde.end = fde.begin + read_encoded(record, fde.pointer_encoding & 0x0fU, 0);
    if (cie->has_augmentation_data) {
        const std::uint64_t size = record.uleb128();
        const std::uint64_t origin = tables.segment_address + record.position();
        base::ByteReader data(record.take(size));
        fde.lsda = read_encoded(data, cie->lsda_encoding, origin);
    }
    if (!record.ok() || fde.end < fde.begin) return std::nullopt;
    fde.instructions = rest_of(record);
    return fde;
}

std::span<const std::uint8_t> Segments::bytes_of(const Elf64_Phdr& header) const {
    if (header.p_type != PT_LOAD) return {};
    if (file_) {
        if (header.p_offset > file_->size()) return {};
        return file_->subspan(header.p_offset, std::min(header.p_filesz, file_->size() - header.p_offset));
    }
    if ((header.p_flags & PF_R) == 0) return {};
    return {reinterpret_cast<const std::uint8_t*>(bias_ + header.p_vaddr), header.p_filesz};
}

std::span<const std::uint8_t> Segments::bytes_from(std::uint64_t address) const {
    for (const Elf64_Phdr& header : headers_) {
        const auto bytes = bytes_of(header);
        if (address - header.p_vaddr < bytes.size()) return bytes.subspan(address - header.p_vaddr);
    }
    return {};
}

FrameTables Segments::code_only() const {
    FrameTables tables;
    for (const Elf64_Phdr& header : headers_) {
        const auto bytes = bytes_of(header);
        if ((header.p_flags & PF_X) == 0 || bytes.size() <= tables.code.size()) continue;
        tables.code = bytes;
        tables.code_address = header.p_vaddr;
    }
    return tables;
}

std::optional<FrameTables> Segments::from_header() const {
    const auto header = std::ranges::find(headers_, Elf64_Word{PT_GNU_EH_FRAME}, &Elf64_Phdr::p_type);
    if (header == headers_.end()) return std::nullopt;
    FrameTables tables = code_only();
    tables.hdr_address = header->p_vaddr;

    base::ByteReader reader(bytes_from(tables.hdr_address));
    const auto [version, frame_encoding, count_encoding, index_encoding] = reader.read<std::array<std::uint8_t, 4>>();
    tables.segment_address = read_encoded(reader, frame_encoding, tables.hdr_address);
    if ((frame_encoding & 0x70U) == DW_EH_PE_datarel) tables.segment_address += tables.hdr_address;
    tables.segment = bytes_from(tables.segment_address);
    if (version != 1 || !reader.ok() || tables.segment.empty()) return std::nullopt;

    const std::uint64_t count = read_encoded(reader, count_encoding, tables.hdr_address);
    if (index_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) && count <= reader.remaining() / sizeof(IndexEntry)) {
        tables.index = reader.take(count * sizeof(IndexEntry));
    }
    return tables;
}

}  // namespace mpisample::unwind
