#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/waiting/code_paths.hpp"

namespace mpisample::analysis {

/// A row of the tree, in the order in which it is read.
struct TreeRow {
    std::uint32_t depth = 0;
    std::vector<std::string> functions;  ///< Each calls the next, and spends nearly all of its time there.
    std::uint64_t total = 0;             ///< Of the first of them.
    std::uint64_t self = 0;              ///< In none of the rows below.
};

/// A call tree of the program's own functions and MPI calls, pruned to the few rows with the most total time. `weights`
/// is each path's self time.
std::vector<TreeRow> function_tree(const CodePaths& paths, std::vector<std::uint64_t> weights);

}  // namespace mpisample::analysis
