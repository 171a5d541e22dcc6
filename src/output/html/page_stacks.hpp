#pragma once

#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"
#include "output/table.hpp"

namespace mpisample::output {

/// The page's stacks, in all three views. Rare callees are joined, so that their number is bounded.
class PageStacks {
public:
    /// `counters` has the totals of each counter that the page offers.
    PageStacks(const model::Profile& profile, const analysis::MpiStacks& mpi,
               std::span<const std::vector<model::Count>> counters);

    /// For a count of the profile or of a counter.
    std::uint32_t id(const model::Count& count) const { return ids_[slot(count)]; }

    /// Over all ranks, by id. Each counter weighs as much in all as the samples do.
    const std::vector<std::uint64_t>& weights() const { return weights_; }

    const std::vector<std::string>& names() const { return names_; }

    /// Sets `names`, `nodes` and `stacks`: see page/types.d.ts.
    void add_to(Json& data) const;

private:
    class Builder;
    struct Node {
        std::uint32_t parent, name;
        bool by_state;
        bool operator<(const Node& other) const {
            return std::tie(parent, name, by_state) < std::tie(other.parent, other.name, other.by_state);
        }
    };
    struct Stack {
        std::array<std::uint32_t, 3> nodes;  ///< By View.
        analysis::State state;
        bool off_cpu;
        bool operator<(const Stack& other) const {
            return std::tie(nodes, state, off_cpu) < std::tie(other.nodes, other.state, other.off_cpu);
        }
    };

    static std::size_t slot(const model::Count& count) {
        return count.stack * analysis::sample_kind_count + static_cast<std::size_t>(count.kind);
    }

    std::vector<std::string> names_;
    std::vector<Node> nodes_;
    std::vector<Stack> stacks_;
    std::vector<std::uint32_t> ids_;
    std::vector<std::uint64_t> weights_;
};

}  // namespace mpisample::output
