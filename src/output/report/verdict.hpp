#pragma once

// What the summary and the page say first.

#include <string>
#include <vector>

#include "analysis/report/summary.hpp"

namespace mpisample::output {

struct Verdict {
    Verdict(const model::Profile& profile, const analysis::Summary& summary);

    /// Says that the job hangs, is healthy or is not judged. Empty if there are findings.
    std::string headline;
    std::span<const analysis::Finding> findings;
    std::vector<std::string> notes;  ///< What else stands out.

    /// All that as one paragraph, with the first few findings.
    std::string whole;
};

}  // namespace mpisample::output
