#pragma once

// Self-contained pages. page/types.d.ts describes the data in them, and docs/page.md their use.

#include <optional>
#include <string>
#include <vector>

#include "analysis/costs/scaling.hpp"
#include "analysis/report/details.hpp"
#include "output/report/source_files.hpp"

namespace mpisample::output {

struct PageOptions {
    std::vector<std::string> warnings;   ///< Those of the loading, which the page's readers would not see otherwise.
    std::optional<SourcePlaces> source;  ///< Without it, no source text goes into the page.
    std::vector<std::string> arguments;  ///< With --ranks, they make the same page for other ranks.
};

/// The profile has to be loaded with lines and calls.
std::string run_page(const model::Profile& profile, const analysis::MpiStacks& mpi, const analysis::Summary& summary,
                     const analysis::Details& details, const PageOptions& options);

/// `commands` are those of the runs, in any order.
std::string scaling_page(const analysis::Scaling& scaling, const std::vector<std::vector<std::string>>& commands,
                         const std::vector<std::string>& warnings);

}  // namespace mpisample::output
