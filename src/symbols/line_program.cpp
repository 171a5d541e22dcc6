#include "symbols/line_program.hpp"

#include <dwarf.h>

#include <algorithm>
#include <optional>

#include "base/byte_reader.hpp"

namespace mpisample::symbols {
namespace {

/// DWARF 5, section 6.2.4.
struct LineProgram {
    std::uint64_t instruction_size = 0;
    int line_base = 0;
    unsigned line_range = 0;
    unsigned first_special = 0;
    base::Bytes operand_counts;
    base::Bytes code;
};

std::optional<LineProgram> read_line_program(base::Bytes debug_line, std::uint64_t offset) {
    base::ByteReader section(debug_line);
    section.seek(offset);
    const auto short_size = section.read<std::uint32_t>();
    const bool is_wide = short_size == 0xffffffff;
    base::ByteReader unit(section.take(is_wide ? section.read<std::uint64_t>() : short_size));
    const auto version = unit.read<std::uint16_t>();
    if (version >= 5) unit.take(2);  // The sizes of addresses and segments.
    base::ByteReader header(unit.take(is_wide ? unit.read<std::uint64_t>() : unit.read<std::uint32_t>()));

    LineProgram program;
    program.instruction_size = header.read<std::uint8_t>();
    header.take(version >= 4 ? 2 : 1);  // Operations in an instruction, and the default of is_stmt.
    program.line_base = header.read<std::uint8_t>();
    if (program.line_base > INT8_MAX) program.line_base -= 256;
    program.line_range = header.read<std::uint8_t>();
    program.first_special = header.read<std::uint8_t>();
    if (program.line_range == 0 || program.first_special == 0) return std::nullopt;
    program.operand_counts = header.take(program.first_special - 1);
    program.code = unit.take(unit.remaining());
    return header.ok() ? std::optional(program) : std::nullopt;
}

/// The registers of DWARF 5, section 6.2.2, for one sequence.
struct LineSequence {
    std::uint64_t address = 0, file = 1, line = 1;
    std::optional<LineRange> last_row;
    bool is_kept = false;

    void add_row(std::vector<LineRange>& ranges) {
        if (!last_row) is_kept = !is_discarded(address);
        if (last_row && is_kept && last_row->start < address) {
            ranges.push_back({last_row->start, address, last_row->file, last_row->line});
        }
        last_row = {address, address, file, line};
    }
};

}  // namespace

std::vector<LineRange> lines_of_kept_code(base::Bytes debug_line, std::uint64_t offset) {
    const auto program = read_line_program(debug_line, offset);
    if (!program) return {};
    std::vector<LineRange> ranges;
    LineSequence at;
    const auto advance = [&](unsigned special) {
        at.address += (special - program->first_special) / program->line_range * program->instruction_size;
    };
    for (base::ByteReader code(program->code); code.ok() && code.remaining() != 0;) {
        const unsigned opcode = code.read<std::uint8_t>();
        if (opcode >= program->first_special) {
            advance(opcode);
            at.line += program->line_base + static_cast<int>((opcode - program->first_special) % program->line_range);
            at.add_row(ranges);
            continue;
        }
        switch (opcode) {
            case 0: {
                base::ByteReader extended(code.take(code.uleb128()));
                const auto kind = extended.read<std::uint8_t>();
                if (kind == DW_LNE_set_address) at.address = extended.read<std::uint64_t>();
                if (kind != DW_LNE_end_sequence) break;
                at.add_row(ranges);
                at = {};
                break;
            }
            case DW_LNS_copy: at.add_row(ranges); break;
            case DW_LNS_advance_pc: at.address += code.uleb128() * program->instruction_size; break;
            case DW_LNS_advance_line: at.line += code.sleb128(); break;
            case DW_LNS_set_file: at.file = code.uleb128(); break;
            case DW_LNS_const_add_pc: advance(255); break;
            case DW_LNS_fixed_advance_pc: at.address += code.read<std::uint16_t>(); break;
            default:
                for (unsigned i = 0; i < program->operand_counts[opcode - 1]; ++i) code.uleb128();
        }
    }
    std::ranges::stable_sort(ranges, {}, &LineRange::start);
    return ranges;
}

}  // namespace mpisample::symbols
