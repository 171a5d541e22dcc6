#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/report/shown_profile.hpp"

namespace mpisample::analysis {

/// Callers and callees in the manner of gprof, but an edge's weight is measured from whole stacks, not apportioned by
/// numbers of calls. A recursive stack counts once in each figure.
struct CallGraph {
    struct Edge {
        std::string function;
        std::uint64_t weight = 0;
    };
    struct Function {
        std::string name;
        std::string module;
        std::uint64_t self = 0, total = 0;
        std::vector<Edge> callers{}, callees{};  ///< The heaviest first.
    };

    std::vector<Function> functions;  ///< The largest total first.
    std::uint64_t total = 0;
};

CallGraph build_call_graph(const ShownProfile& shown);

/// The names that the user most likely means. It takes the first of these tests that finds any: equal to `wanted`;
/// equal without parameters or scope; matching it as a shell pattern; containing it, ignoring case. Throws base::Error
/// if none does.
std::vector<std::string> match_functions(const std::vector<std::string>& names, const std::string& wanted);

/// Keeps the functions that match `wanted`, or if that is empty, those with `min_percent` of the total.
void keep_functions(CallGraph& graph, const std::string& wanted, double min_percent);

struct LineCost {
    std::uint32_t line = 0;
    std::uint64_t self = 0, total = 0;
};

/// One function's lines in one file. Line 0 holds the time whose line is not known.
struct SourceCost {
    std::string function, file;
    std::uint64_t total = 0;
    std::vector<LineCost> lines{};  ///< By line.
};

/// For the functions that match_functions() finds, the heaviest first. The profile has to be loaded with lines.
std::vector<SourceCost> source_costs(const Profile& profile, const std::string& function);

/// The same for any frames, with the --time and --threads of `selection`.
std::vector<SourceCost> source_costs(const Profile& profile, const model::Selection& selection,
                                     const std::function<bool(const Frame&)>& wanted);

}  // namespace mpisample::analysis
