#pragma once

#include <cstdint>
#include <vector>

#include "base/file.hpp"

namespace mpisample::symbols {

/// Linkers move the entries of discarded code to address 0 or 1, where they would cover real code.
constexpr bool is_discarded(std::uint64_t start) {
    return start <= 1;
}

struct LineRange {
    std::uint64_t start = 0, end = 0;
    std::uint64_t file = 0;  ///< An index into the unit's files.
    std::uint64_t line = 0;
};

/// Runs the line-number program at this offset of .debug_line. Gives the lines of the code that the linker kept, in
/// order of address. libdw cannot be used for this: it sorts the rows of discarded code in among them.
std::vector<LineRange> lines_of_kept_code(base::Bytes debug_line, std::uint64_t offset);

}  // namespace mpisample::symbols
