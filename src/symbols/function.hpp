#pragma once

#include <cstdint>
#include <string>

#include "symbols/symbolizer.hpp"

namespace mpisample::symbols {

/// What is known so far about the function that holds an address.
struct Function {
    std::uint64_t start = 0;
    std::uint64_t end = 0;  ///< 0 while the bounds are unknown.
    std::string name;       ///< Without the `?` and the address that a derived name is shown with.
    NameKind kind = NameKind::address;
    std::string folded_with = {};  ///< Other functions that have this same code.
    Origin origin = {};

    bool named() const { return kind != NameKind::address; }
};

}  // namespace mpisample::symbols
