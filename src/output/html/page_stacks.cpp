#include "output/html/page_stacks.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "analysis/mpi_state/views.hpp"
#include "base/numbering.hpp"
#include "output/html/page_text.hpp"
#include "output/report/measure.hpp"

namespace mpisample::output {
namespace {

constexpr std::size_t most_page_nodes = 30'000;
constexpr std::size_t most_name_bytes = 2'500'000;
constexpr std::string_view rare_callees = "[rare callees]";

std::uint64_t total_weight(std::span<const model::Count> counts) {
    std::uint64_t total = 0;
    for (const model::Count& count : counts) total += count.weight;
    return total;
}

}  // namespace

class PageStacks::Builder {
public:
    Builder(const model::Profile& profile, const analysis::MpiStacks& mpi,
            std::span<const std::vector<model::Count>> counters)
        : counts_(profile.counts), mpi_(mpi), tree_(profile) {
        for (const auto& counter : counters) {
            const double scale = share_of(total_weight(profile.counts), total_weight(counter));
            for (model::Count count : counter) {
                count.weight = static_cast<std::uint64_t>(std::ceil(scale * static_cast<double>(count.weight)));
                counts_.push_back(count);
            }
        }
        for (const auto view : {analysis::View::expert, analysis::View::user, analysis::View::mpi}) {
            views_.emplace_back(tree_, mpi, view, analysis::Detail::functions);
        }
        nodes_.number({0, names_.number("all"), false});
        add_nodes();
    }

    void fill(PageStacks& result) {
        base::Numbering<Stack> stacks;
        result.ids_.resize(mpi_.size() * analysis::sample_kind_count);
        for (const model::Count& count : counts_) {
            Stack stack{{}, mpi_.state(count), format::is_off_cpu(count.kind)};
            for (std::size_t view = 0; view < views_.size(); ++view) stack.nodes[view] = leaf(views_[view].show(count));
            const std::uint32_t id = result.ids_[slot(count)] = stacks.number(stack);
            result.weights_.resize(stacks.size());
            result.weights_[id] += count.weight;
        }
        result.names_ = names_.keys();
        result.nodes_ = nodes_.keys();
        result.stacks_ = stacks.keys();
    }

private:
    /// The weight under each stack of each view, and whether all of that is in MPI.
    void weigh(std::vector<std::uint64_t>& weights, std::vector<bool>& in_mpi) const {
        for (const model::Count& count : counts_) {
            for (const auto& view : views_) {
                if (const auto shown = view.show(count)) weights[shown->stack] += count.weight;
            }
        }
        for (auto stack = static_cast<model::StackId>(weights.size()) - 1; stack > 0; --stack) {
            weights[tree_.stacks[stack].caller] += weights[stack];
        }
        for (model::StackId stack = 1; stack < mpi_.size(); ++stack) {
            if (!mpi_.in_mpi(stack)) continue;
            for (const auto& view : views_) in_mpi[view.show({stack}).value_or(model::Count{}).stack] = true;
        }
    }

    void add_nodes() {
        std::vector<std::uint64_t> weights(tree_.stacks.size());
        std::vector<bool> in_mpi(tree_.stacks.size());
        weigh(weights, in_mpi);
        std::vector<std::uint64_t> sorted = weights;
        std::ranges::sort(sorted, std::greater<>{});
        const std::uint64_t rare = sorted.size() > most_page_nodes ? sorted[most_page_nodes] : 0;

        node_of_.resize(weights.size());
        for (model::StackId stack = 1; stack < weights.size(); ++stack) {
            const auto [caller, frame] = tree_.stacks[stack];
            if (weights[stack] > rare) {
                const bool by_state = in_mpi[stack] || tree_.frames[frame].kind == model::FrameKind::state;
                node_of_[stack] = child(node_of_[caller], tree_.frames[frame].name, by_state);
            } else if (weights[stack] > 0) {
                node_of_[stack] =
                    weights[caller] > rare ? child(node_of_[caller], rare_callees, true) : node_of_[caller];
            }
        }
    }

    std::uint32_t leaf(const std::optional<model::Count>& shown) {
        if (!shown) return 0;
        std::uint32_t node = node_of_[shown->stack];
        for (const std::string_view marker : model::kind_frames(shown->kind)) node = child(node, marker, true);
        return node;
    }

    std::uint32_t child(std::uint32_t parent, std::string_view name, bool by_state) {
        return nodes_.number({parent, names_.number(std::string(name)), by_state});
    }

    std::vector<model::Count> counts_;
    const analysis::MpiStacks& mpi_;
    model::StackTree tree_;
    std::vector<analysis::StackView> views_;
    base::Numbering<std::string> names_;
    base::Numbering<Node> nodes_;
    std::vector<std::uint32_t> node_of_;
};

PageStacks::PageStacks(const model::Profile& profile, const analysis::MpiStacks& mpi,
                       std::span<const std::vector<model::Count>> counters) {
    Builder(profile, mpi, counters).fill(*this);
}

void PageStacks::add_to(Json& data) const {
    const auto column = [](const auto& rows, auto value) {
        std::vector<std::uint32_t> values(rows.size());
        std::ranges::transform(rows, values.begin(), value);
        return values;
    };
    const auto leaves = [&](analysis::View view) {
        return column(stacks_, [&](const Stack& stack) { return stack.nodes[static_cast<std::size_t>(view)]; });
    };
    data["names"] = page_texts(names_, most_name_bytes);
    data["nodes"] = {{"parent", column(nodes_, &Node::parent)},
                     {"name", column(nodes_, &Node::name)},
                     {"by_state", column(nodes_, &Node::by_state)}};
    data["stacks"] = {{"expert", leaves(analysis::View::expert)},
                      {"user", leaves(analysis::View::user)},
                      {"mpi", leaves(analysis::View::mpi)},
                      {"state", column(stacks_, [](const Stack& stack) { return index_of(stack.state); })},
                      {"off_cpu", column(stacks_, &Stack::off_cpu)}};
}

}  // namespace mpisample::output
