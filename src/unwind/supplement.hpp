#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "unwind/arch.hpp"
#include "unwind/tables.hpp"

namespace mpisample::unwind {

/// Unwind rules for a range of code that its module's .eh_frame_hdr does not cover, in the form of one FDE. The wrapper
/// finds them (see derive/module_rules.hpp). They may lie in memory that the program can overwrite, so no value in them
/// is trusted.
struct Supplement {
    struct Head {
        std::uint64_t begin = 0, end = 0;
        std::uint64_t program_address = 0;  ///< The base for pc-relative pointers in the program.
        std::uint64_t code_alignment = 1;
        std::int64_t data_alignment = 1;
        std::uint32_t initial_size = 0;  ///< The program begins with this many bytes from a CIE.
        std::uint8_t pointer_encoding = 0;
        std::uint8_t is_signal_frame = 0;
    };

    Head head;
    std::span<const std::uint8_t> program;  ///< Empty if no rules can be had for the range.

    bool holds(std::uint64_t address) const { return address >= head.begin && address < head.end; }

    FrameTables tables() const {
        FrameTables tables;
        tables.segment = program;
        tables.segment_address = head.program_address;
        return tables;
    }

    Fde fde() const {
        const std::size_t initial_size = std::min<std::size_t>(head.initial_size, program.size());
        return {.begin = head.begin,
                .end = head.end,
                .code_alignment = head.code_alignment,
                .data_alignment = head.data_alignment,
                .return_column = return_column,
                .initial_instructions = {0, initial_size},
                .instructions = {initial_size, program.size()},
                .pointer_encoding = head.pointer_encoding,
                .is_signal_frame = head.is_signal_frame != 0};
    }
};

}  // namespace mpisample::unwind
