#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/mpi_state/views.hpp"
#include "model/selection.hpp"

namespace mpisample::collapse {

/// What --by can put in front of a stack.
enum class Root { rank, host, thread };

struct Options {
    std::vector<std::string> sample_paths;
    std::vector<std::string> folded_paths;
    model::Selection selection;
    std::vector<Root> roots;
    analysis::View view = analysis::View::expert;
    bool blame = false;
    bool critical_path = false;
    bool list_runs = false;
    std::string output;  ///< With %r replaced.

    /// Whether stacks are weighed by something other than their own time.
    bool charges() const { return blame || critical_path; }
};

/// Nothing after --help and --version. Throws base::UsageError.
std::optional<Options> parse_options(int argc, char** argv);

}  // namespace mpisample::collapse
