#include "analysis/report/function_tree.hpp"

#include <algorithm>
#include <map>

namespace mpisample::analysis {
namespace {

constexpr std::size_t most_tree_rows = 12;

/// The tree of the paths that have at least a given total.
class TreeCut {
public:
    TreeCut(const CodePaths& paths, const std::vector<std::uint64_t>& totals, std::uint64_t least)
        : paths_(paths), totals_(totals) {
        for (Path path = 1; path < paths.size(); ++path) {
            if (totals[path] >= least) callees_[paths.caller_of(path)].push_back(path);
        }
        for (auto& [caller, callees] : callees_)
            std::ranges::stable_sort(callees, std::greater<>{}, [&](Path path) { return totals[path]; });
        // The first level has only the programs' names.
        for (const Path program : callees_[0]) add_callees(program, 0);
    }

    std::vector<TreeRow> rows;

private:
    void add_callees(Path caller, std::uint32_t depth) {
        for (Path path : callees_[caller]) {
            if (rows.size() > most_tree_rows) return;
            TreeRow row{depth, {paths_.name(path)}, totals_[path], totals_[path]};
            while (callees_[path].size() == 1 && 10 * totals_[callees_[path].front()] >= 9 * row.total)
                row.functions.push_back(paths_.name(path = callees_[path].front()));
            if (row.functions.size() > 1 && row.functions.front() == "_start")
                row.functions.erase(row.functions.begin());
            for (const Path callee : callees_[path]) row.self -= totals_[callee];
            rows.push_back(std::move(row));
            add_callees(path, depth + 1);
        }
    }

    const CodePaths& paths_;
    const std::vector<std::uint64_t>& totals_;
    std::map<Path, std::vector<Path>> callees_;
};

}  // namespace

std::vector<TreeRow> function_tree(const CodePaths& paths, std::vector<std::uint64_t> weights) {
    for (auto path = static_cast<Path>(paths.size() - 1); path != 0; --path)
        weights[paths.caller_of(path)] += weights[path];
    for (std::uint64_t least = weights[0] / 50 + 1;; least += least / 4 + 1) {
        TreeCut cut(paths, weights, least);
        if (cut.rows.size() <= most_tree_rows) return std::move(cut.rows);
    }
}

}  // namespace mpisample::analysis
