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

/// Call-frame instructions for each unbroken run of the function's instructions within the text's bounds.
std::vector<OwnedSupplement> write_rules(const Text& text, const Function& function);

}  // namespace mpisample::derive
