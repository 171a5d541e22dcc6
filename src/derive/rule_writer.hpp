#pragma once

#include <vector>

#include "derive/flow.hpp"
#include "unwind/supplement.hpp"

namespace mpisample::derive {

struct OwnedSupplement {
    unwind::Supplement::Head head;
    std::vector<std::uint8_t> program;

    unwind::Supplement view() const { return {head, program}; }
};

/// Encodes the function's frame states as DWARF call-frame instructions (DWARF 5, section 6.4.2). There is one
/// supplement for each contiguous run of its proven instructions within the text's bounds.
std::vector<OwnedSupplement> write_rules(const Text& text, const Function& function);

}  // namespace mpisample::derive
