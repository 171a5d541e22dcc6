#pragma once

// Parses the CIEs and FDEs of .eh_frame (LSB Core, "Exception Frames") and .debug_frame (DWARF 5, section 6.4.1), and
// finds them in a module's segments.

#include <cstdint>
#include <optional>
#include <span>

#include "unwind/tables.hpp"

namespace mpisample::unwind {

/// The position after the CIE or FDE at `position`. Nothing at the terminator, or if the record is truncated.
std::optional<std::uint64_t> end_of_record(const FrameTables& tables, std::uint64_t position);

/// Nothing if the record at `position` is a CIE or is damaged.
std::optional<Fde> parse_fde(const FrameTables& tables, std::uint64_t position);

/// A module's segments, either as loaded or as they lie in its file.
class Segments {
public:
    Segments(std::span<const Elf64_Phdr> headers, std::uint64_t bias) : headers_(headers), bias_(bias) {}
    Segments(std::span<const Elf64_Phdr> headers, std::span<const std::uint8_t> file)
        : headers_(headers), file_(file) {}

    /// A FrameTables in which only `code` and `code_address` are set.
    FrameTables code_only() const;

    /// The tables that PT_GNU_EH_FRAME leads to. Their index is empty if the linker wrote none that can be searched.
    std::optional<FrameTables> from_header() const;

private:
    std::span<const std::uint8_t> bytes_of(const Elf64_Phdr& header) const;

    /// The bytes from `address` to the end of its segment.
    std::span<const std::uint8_t> bytes_from(std::uint64_t address) const;

    std::span<const Elf64_Phdr> headers_;
    std::uint64_t bias_ = 0;
    std::optional<std::span<const std::uint8_t>> file_;
};

}  // namespace mpisample::unwind
