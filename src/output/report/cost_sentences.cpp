#include <fmt/format.h>

#include "output/report/cost_parts.hpp"

namespace mpisample::output {
std::vector<std::string> cost_facts(const model::Profile& profile, const analysis::Summary& summary) {
    const analysis::Costs& costs = summary.costs;
    const auto text = [](std::uint64_t bytes) { return format_bytes(static_cast<double>(bytes)); };
    std::vector<std::string> lines;
    const std::optional<analysis::Efficiency>& pop = costs.efficiency;
    if (pop && profile.ranks.size() > 1) {
        lines.push_back(fmt::format("Parallel efficiency {} = load balance {} x communication {}{}",
                                    format_share(pop->parallel), format_share(pop->load_balance),
                                    format_share(pop->communication),
                                    pop->serialisation && pop->transfer
                                        ? fmt::format(" (serialisation {} x transfer {})",
                                                      format_share(*pop->serialisation), format_share(*pop->transfer))
                                        : ""));
    }
    const analysis::StateWeights totals = summary.state_totals();
    if (const std::uint64_t on_gpu = totals.of(analysis::State::gpu_wait); on_gpu != 0)
        lines.push_back(fmt::format("Waiting for a GPU takes {} of the time, and counts as work",
                                    format_share(share_of(on_gpu, totals.total()))));
    // Teams of one thread say nothing of how well threads are used.
    const auto has_team = [](const analysis::RankCosts& rank) { return rank.work.team_size > 1; };
    if (pop && pop->openmp && std::ranges::any_of(costs.ranks, has_team))
        lines.push_back("OpenMP efficiency " + format_share(*pop->openmp));
    if (costs.memory.nodes.empty()) return lines;
    std::uint64_t read = 0, written = 0;
    for (const analysis::RankCosts& rank : costs.ranks) {
        read += rank.read_bytes.value_or(0);
        written += rank.written_bytes.value_or(0);
    }
    const auto largest = costs.ranks[costs.memory.largest].memory.value_or(analysis::RankMemory());
    lines.push_back(fmt::format(
        "Peak memory {} in a rank, {} on a node{}", text(largest.peak), text(costs.memory.nodes.front().peaks),
        read + written == 0 ? "" : fmt::format("; {} read and {} written", text(read), text(written))));
    return lines;
}

}  // namespace mpisample::output
