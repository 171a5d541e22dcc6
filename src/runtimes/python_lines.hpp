#pragma once

// A code object's table of lines, in its three formats: CPython's Objects/lnotab_notes.txt for 3.9 and 3.10, and
// Objects/locations.md since.

#include <algorithm>

#include "runtimes/python_layouts.hpp"
#include "runtimes/python_memory.hpp"

namespace mpisample::runtimes::python {

template <class Memory>
class LineTable {
public:
    /// `table` is the address of the bytes object.
    LineTable(Memory& memory, std::uint64_t table)
        : fields_(memory),
          at_(table + bytes_data),
          end_(at_ + std::min(fields_.get(table + object_size), largest_table)) {}

    /// The line of the instruction at this offset in bytes, or 0 if it has none.
    std::uint32_t find(const Layout& layout, std::int64_t first_line, std::int64_t offset) {
        const std::int64_t line = layout.minor == 9    ? find_in_steps(first_line, offset)
                                  : layout.minor == 10 ? find_in_ranges(first_line, offset)
                                                       : find_in_locations(first_line, offset);
        return fields_.ok() && line > 0 ? static_cast<std::uint32_t>(line) : 0;
    }

private:
    static constexpr std::uint64_t largest_table = 1 << 20;

    bool has_more() const { return at_ < end_ && fields_.ok(); }
    std::uint8_t next() { return fields_.template get<std::uint8_t>(at_++); }
    int next_signed() { return (next() ^ 0x80) - 0x80; }

    std::int64_t next_varint() {
        std::int64_t value = 0;
        for (unsigned shift = 0, byte = 0x40; (byte & 0x40) != 0 && shift < 36; shift += 6) {
            byte = next();
            value |= std::int64_t{byte & 0x3f} << shift;
        }
        return (value & 1) != 0 ? -(value >> 1) : value >> 1;
    }

    std::int64_t find_in_steps(std::int64_t line, std::int64_t offset) {
        while (has_more() && (offset -= next()) >= 0) line += next_signed();
        return line;
    }

    std::int64_t find_in_ranges(std::int64_t line, std::int64_t offset) {
        constexpr int no_line = -128;
        while (has_more()) {
            offset -= next();
            const int step = next_signed();
            if (step != no_line) line += step;
            if (offset < 0) return step != no_line ? line : 0;
        }
        return 0;
    }

    std::int64_t find_in_locations(std::int64_t line, std::int64_t offset) {
        constexpr int one_line = 10, no_columns = 13, no_location = 15;
        while (has_more()) {
            const std::uint8_t head = next();
            if (head < 0x80) continue;  // Columns.
            const int form = head >> 3 & 15;
            if (form >= one_line && form != no_location) line += form < no_columns ? form - one_line : next_varint();
            offset -= std::int64_t{2} * ((head & 7) + 1);
            if (offset < 0) return form != no_location ? line : 0;
        }
        return 0;
    }

    Fields<Memory> fields_;
    std::uint64_t at_, end_;
};

}  // namespace mpisample::runtimes::python
