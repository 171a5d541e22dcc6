#pragma once

// Finding the FDE for an address. Nothing here allocates, locks or throws, and every read is checked.
// Addresses are as the ELF file states them. The formats are those of the LSB Core specification, "Exception Frames".

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace mpisample::unwind {

/// One entry of the binary search table in .eh_frame_hdr. Both fields are relative to FrameTables::hdr_address.
struct IndexEntry {
    std::int32_t function;
    std::int32_t fde;
};

enum class FrameSection : std::uint8_t { eh_frame, debug_frame };

/// A view of one module's unwind information, in live memory or in a mapped file.
struct FrameTables {
    std::span<const std::uint8_t> segment;  ///< The bytes of .eh_frame or .debug_frame, and perhaps more after them.
    std::uint64_t segment_address = 0;
    std::uint64_t hdr_address = 0;
    std::span<const std::uint8_t> index;  ///< IndexEntry values, perhaps unaligned.
    std::span<const std::uint8_t> code;   ///< The largest executable segment. May be empty.
    std::uint64_t code_address = 0;
    FrameSection section = FrameSection::eh_frame;
};

/// The tables of a module that is loaded in this process. Nothing if it has no searchable .eh_frame_hdr.
std::optional<FrameTables> tables_of_loaded(std::span<const Elf64_Phdr> headers, std::uint64_t bias);

/// A frame description entry, with what it inherits from its CIE.
struct Fde {
    /// A run of call-frame instructions, by position in FrameTables::segment.
    struct Program {
        std::size_t begin = 0;
        std::size_t end = 0;
    };

    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::uint64_t lsda = 0;  ///< The address of the function's exception table, or 0.
    std::uint64_t code_alignment = 0;
    std::int64_t data_alignment = 0;
    std::uint64_t return_column = 0;
    Program initial_instructions;
    Program instructions;
    std::uint8_t pointer_encoding = 0;
    bool is_signal_frame = false;
};

/// FDEs are numbered in the order of their addresses. fde_at() gives nothing for a damaged one.
std::size_t fde_count(const FrameTables& tables);
std::optional<Fde> fde_at(const FrameTables& tables, std::size_t number);

/// How many FDEs begin at or before the address.
std::size_t fdes_up_to(const FrameTables& tables, std::uint64_t address);

std::optional<Fde> find_fde(const FrameTables& tables, std::uint64_t address);

}  // namespace mpisample::unwind
