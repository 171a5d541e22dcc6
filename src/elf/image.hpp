#pragma once

#include <elf.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "arch/machine.hpp"
#include "base/file.hpp"

namespace mpisample::unwind {
struct FrameTables;
}

namespace mpisample::elf {

struct Section {
    std::string_view name;
    Elf64_Shdr header{};
    base::Bytes bytes;  ///< Empty for SHT_NOBITS, and for a section that lies outside the file.
};

struct Symbol {
    std::string_view name;  ///< As in the file: mangled, and in .symtab perhaps with `@VERSION`.
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    std::uint8_t type = STT_NOTYPE;
    std::uint8_t binding = STB_LOCAL;
    bool defined = false;  ///< It lies in a section of this file.
};

struct Relocation {
    std::uint64_t place = 0;
    arch::RelocationKind kind = arch::RelocationKind::other;
    std::uint32_t symbol = 0;  ///< An index into symbols(SHT_DYNSYM).
    std::int64_t addend = 0;
};

struct AddressRange {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
};

/// A bounds-checked view of a 64-bit little-endian ELF file. The bytes are not trusted, and must outlive this object
/// and all that it returns. Addresses are the file's own, without a load bias. Anything damaged reads as absent.
class Image {
public:
    static std::optional<Image> parse(base::Bytes file);

    base::Bytes file() const { return file_; }
    const Elf64_Ehdr& header() const { return header_; }
    const arch::Machine& machine() const { return arch::Machine::of(header_.e_machine); }
    const std::vector<Elf64_Phdr>& segments() const { return segments_; }
    const std::vector<Section>& sections() const { return sections_; }

    /// The first section of this name that has bytes, or null.
    const Section* section(std::string_view name) const;

    /// A segment's bytes in the file.
    base::Bytes bytes_of(const Elf64_Phdr& segment) const;

    /// The bytes from an address to the end of its segment's part of the file.
    base::Bytes bytes_at(std::uint64_t address) const;

    /// All entries of SHT_SYMTAB or of SHT_DYNSYM, in the table's order.
    std::vector<Symbol> symbols(std::uint32_t table_type) const;

    /// The dynamic relocations, with packed ones (SHT_RELR) expanded.
    std::vector<Relocation> relocations() const;

    /// The same one by one, each with the bytes that hold its addend.
    using RelocationVisitor = std::function<void(const Relocation&, base::Bytes source)>;
    void for_each_relocation(const RelocationVisitor& visit) const;

    /// Makes these sections read as if they had no bytes.
    void leave_out_sections(const std::function<bool(const Section&)>& is_absent);

private:
    void read_sections();

    base::Bytes file_;
    Elf64_Ehdr header_{};
    std::vector<Elf64_Phdr> segments_;
    std::vector<Section> sections_;
};

/// The text from an offset up to its NUL; empty if either lies outside the bytes.
std::string_view string_at(base::Bytes bytes, std::uint64_t offset);

/// The address ranges of the FDEs in .eh_frame, in order. Nearly every function or `.cold` part has one, even in a
/// stripped file.
std::vector<AddressRange> function_ranges(const Image& image);

/// The FDE's range that contains an address. For code without an FDE, as assembly may be, it is the gap between the two
/// neighbours. Empty outside the code.
AddressRange function_range_at(const unwind::FrameTables& tables, std::uint64_t address);

}  // namespace mpisample::elf
