#include "analysis/loops/loop_nest.hpp"

#include <algorithm>
#include <numeric>

namespace mpisample::analysis {
namespace {

using Nodes = std::vector<std::uint32_t>;

class NestFinder {
public:
    explicit NestFinder(Successors graph)
        : successors_(std::move(graph)), predecessors_(successors_.size()), is_seen_(successors_.size()) {
        nest_.innermost.assign(successors_.size(), LoopNest::none);
        for (std::uint32_t node = 0; node < successors_.size(); ++node) {
            for (const std::uint32_t next : successors_[node]) predecessors_[next].push_back(node);
        }
    }

    LoopNest find() && {
        // Tangled code could nest as deep as it is long, and take quadratic time.
        constexpr int deepest = 64;
        std::vector<Nodes> level(1, Nodes(successors_.size()));
        std::iota(level.front().begin(), level.front().end(), 0);
        for (int depth = 0; depth < deepest && !level.empty() && !successors_.empty(); ++depth) {
            std::vector<Nodes> inner;
            for (const Nodes& body : level) {
                const std::uint32_t outer = nest_.innermost[body.front()];
                for (Nodes& component : components(body)) {
                    if (component.size() == 1 && std::ranges::count(successors_[component[0]], component[0]) == 0)
                        continue;
                    add_loop(component, outer);
                    inner.push_back(std::move(component));
                }
            }
            level = std::move(inner);
        }
        return std::move(nest_);
    }

private:
    /// A depth-first search from `start`, within its loop, over the nodes whose `is_seen_` is not yet `mark`. It sets
    /// that, and appends the nodes to `finished` in post-order.
    void search(const Successors& edges, std::uint32_t start, bool mark, Nodes& finished) {
        if (is_seen_[start] == mark) return;
        is_seen_[start] = mark;
        for (std::vector<std::pair<std::uint32_t, std::size_t>> path{{start, 0}}; !path.empty();) {
            const auto [node, edge] = path.back();
            if (edge == edges[node].size()) {
                finished.push_back(node);
                path.pop_back();
                continue;
            }
            ++path.back().second;
            const std::uint32_t next = edges[node][edge];
            if (is_seen_[next] == mark || nest_.innermost[next] != nest_.innermost[start]) continue;
            is_seen_[next] = mark;
            path.emplace_back(next, 0);
        }
    }

    /// The strongly connected components, by Kosaraju's algorithm. Its second search clears the marks of the first.
    std::vector<Nodes> components(const Nodes& body) {
        Nodes order;
        for (const std::uint32_t node : body) search(successors_, node, true, order);
        std::vector<Nodes> found;
        for (auto node = order.rbegin(); node != order.rend(); ++node) {
            if (is_seen_[*node]) search(predecessors_, *node, false, found.emplace_back());
        }
        return found;
    }

    void add_loop(const Nodes& body, std::uint32_t outer) {
        const auto number = static_cast<std::uint32_t>(nest_.loops.size());
        for (const std::uint32_t node : body) nest_.innermost[node] = number;
        const auto is_inside = [&](std::uint32_t node) { return nest_.innermost[node] == number; };
        Nodes entries = body;
        std::erase_if(entries, [&](std::uint32_t node) { return std::ranges::all_of(predecessors_[node], is_inside); });
        if (entries.empty()) entries.push_back(std::ranges::min(body));
        LoopNest::Loop& loop = nest_.loops.emplace_back(LoopNest::Loop{outer});
        for (const std::uint32_t entry : entries) {
            for (const std::uint32_t latch : predecessors_[entry]) {
                if (!is_inside(latch)) continue;
                std::erase(successors_[latch], entry);
                loop.latch = std::max(loop.latch, latch);
            }
            std::erase_if(predecessors_[entry], is_inside);
        }
    }

    Successors successors_, predecessors_;
    std::vector<bool> is_seen_;
    LoopNest nest_;
};

}  // namespace

LoopNest find_loop_nest(Successors graph) {
    return NestFinder(std::move(graph)).find();
}

}  // namespace mpisample::analysis
