#include "analysis/report/call_graph.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <functional>
#include <map>

#include "analysis/report/spreads.hpp"
#include "base/error.hpp"
#include "base/numbering.hpp"
#include "base/text.hpp"

namespace mpisample::analysis {
namespace {

/// A sum to which each count adds only once, even if its stack is recursive.
struct OncePerCount {
    std::uint64_t weight = 0;
    const Count* last = nullptr;

    void add(const Count& count) {
        if (std::exchange(last, &count) != &count) weight += count.weight;
    }
};

/// Without all that follows the name itself: its parameters, the `?` of a guess, and its file or address.
std::string_view bare_name(std::string_view name) {
    constexpr std::string_view anonymous = "(anonymous namespace)";
    const std::size_t scope = name.rfind(anonymous, name.find('('));
    const std::size_t start = scope == std::string_view::npos ? 0 : scope + anonymous.size();
    name = name.substr(0, name.find('(', start));
    return name.substr(0, name.find_last_not_of("? ") + 1);
}

}  // namespace

CallGraph build_call_graph(const ShownProfile& shown) {
    const model::StackTree& tree = shown.tree();
    base::Numbering<std::string_view> names;
    std::vector<std::uint32_t> function_of;
    function_of.reserve(tree.frames.size());
    for (const Frame& frame : tree.frames) function_of.push_back(names.number(frame.name));

    CallGraph graph;
    for (const std::string_view name : names.keys()) graph.functions.push_back({std::string(name), ""});
    std::vector<OncePerCount> totals(names.size());
    std::map<std::pair<std::uint32_t, std::uint32_t>, OncePerCount> edges;
    for (const Count& count : shown.profile().counts) {
        const std::vector<FrameId> frames = shown.frames(count);
        if (frames.empty()) continue;
        graph.total += count.weight;
        graph.functions[function_of[frames.back()]].self += count.weight;
        // The program's name is no function, unless the stack has nothing else.
        const std::size_t outermost = frames.size() > 1 ? 1 : 0;
        for (std::size_t depth = outermost; depth < frames.size(); ++depth) {
            const std::uint32_t function = function_of[frames[depth]];
            if (totals[function].weight == 0) graph.functions[function].module = tree.frames[frames[depth]].module;
            totals[function].add(count);
            if (depth > outermost) edges[{function_of[frames[depth - 1]], function}].add(count);
        }
    }
    for (const auto& [ends, sum] : edges) {
        auto &caller = graph.functions[ends.first], &callee = graph.functions[ends.second];
        caller.callees.push_back({callee.name, sum.weight});
        callee.callers.push_back({caller.name, sum.weight});
    }
    for (std::size_t index = 0; index < totals.size(); ++index) {
        graph.functions[index].total = totals[index].weight;
        sort_largest_first(graph.functions[index].callers, &CallGraph::Edge::weight);
        sort_largest_first(graph.functions[index].callees, &CallGraph::Edge::weight);
    }
    std::erase_if(graph.functions, [](const auto& function) { return function.total == 0; });
    sort_largest_first(graph.functions, &CallGraph::Function::total);
    return graph;
}

std::vector<std::string> match_functions(const std::vector<std::string>& names, const std::string& wanted) {
    const std::function<bool(const std::string&)> tests[] = {
        [&](const std::string& name) { return name == wanted; },
        [&](const std::string& name) {
            const std::string_view bare = bare_name(name);
            return bare == wanted || bare.ends_with("::" + wanted) || bare == wanted + '_';
        },
        [&](const std::string& name) { return fnmatch(wanted.c_str(), name.c_str(), 0) == 0; },
        [&](const std::string& name) { return base::to_lower(name).find(base::to_lower(wanted)) != std::string::npos; },
    };
    for (const auto& test : tests) {
        std::vector<std::string> found;
        std::ranges::copy_if(names, std::back_inserter(found), test);
        if (!found.empty()) return found;
    }
    throw base::Error("no function with samples matches '" + wanted +
                      "'; `mpisample-report callgraph` lists them. An inlined function is seen only with -g");
}

void keep_functions(CallGraph& graph, const std::string& wanted, double min_percent) {
    if (wanted.empty()) {
        std::erase_if(graph.functions, [&](const CallGraph::Function& function) {
            return 100 * static_cast<double>(function.total) < min_percent * static_cast<double>(graph.total);
        });
        return;
    }
    std::vector<std::string> names(graph.functions.size());
    std::ranges::transform(graph.functions, names.begin(), &CallGraph::Function::name);
    names = match_functions(names, wanted);
    std::ranges::sort(names);
    std::erase_if(graph.functions,
                  [&](const auto& function) { return !std::ranges::binary_search(names, function.name); });
}

std::vector<SourceCost> source_costs(const Profile& profile, const std::string& function) {
    base::Numbering<std::string> names;
    for (const Frame& frame : profile.frames) {
        if (!frame.is_marker()) names.number(frame.name);
    }
    std::vector<std::string> matches = match_functions(names.keys(), function);
    std::ranges::sort(matches);
    return source_costs(profile, profile.selection,
                        [&](const Frame& frame) { return std::ranges::binary_search(matches, frame.name); });
}

std::vector<SourceCost> source_costs(const Profile& profile, const model::Selection& selection,
                                     const std::function<bool(const Frame&)>& wanted) {
    struct Line {
        std::uint64_t self = 0;
        OncePerCount total;
    };
    std::map<std::pair<std::string, std::string>, std::pair<OncePerCount, std::map<std::uint32_t, Line>>> places;
    std::vector<std::pair<OncePerCount*, Line*>> sums_of(profile.frames.size());
    for (FrameId id = 0; id < sums_of.size(); ++id) {
        const Frame& frame = profile.frames[id];
        if (frame.is_marker() || !wanted(frame)) continue;
        auto& [total, lines] = places[{frame.name, frame.file}];
        sums_of[id] = {&total, &lines[frame.line]};
    }
    for (const Count& count : profile.counts) {
        if (!selection.counts(count.kind, count.main_thread)) continue;
        for (StackId stack = count.stack; stack != root_stack; stack = profile.stacks[stack].caller) {
            const auto [total, line] = sums_of[profile.stacks[stack].frame];
            if (total == nullptr) continue;
            total->add(count);
            line->total.add(count);
            if (stack == count.stack) line->self += count.weight;
        }
    }
    std::vector<SourceCost> costs;
    for (const auto& [place, sums] : places) {
        if (sums.first.weight == 0) continue;
        costs.push_back({place.first, place.second, sums.first.weight});
        for (const auto& [line, sum] : sums.second) {
            if (sum.total.weight != 0) costs.back().lines.push_back({line, sum.self, sum.total.weight});
        }
    }
    sort_largest_first(costs, &SourceCost::total);
    return costs;
}

}  // namespace mpisample::analysis
