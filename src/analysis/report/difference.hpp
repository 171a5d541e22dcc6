#pragma once

#include <array>
#include <string>
#include <vector>

#include "analysis/report/shown_profile.hpp"

namespace mpisample::analysis {

/// Something for the run before, and for the run after.
template <typename Value>
using BothRuns = std::array<Value, 2>;
using Compared = BothRuns<const ShownProfile*>;

/// In seconds, or else in events.
struct Difference {
    struct Function {
        std::string name;
        BothRuns<double> self{}, total{};
    };

    std::array<BothRuns<double>, state_count> states{};  ///< The mean of a rank, without its time waiting for a CPU.
    BothRuns<double> without_cpu{};
    std::vector<Function> functions;  ///< Summed over ranks, the most telling change first.
};

Difference compare(const Compared& runs);

}  // namespace mpisample::analysis
