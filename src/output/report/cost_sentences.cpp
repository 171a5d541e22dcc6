#include <fmt/format.h>

#include "output/folded.hpp"
#include "output/report/cost_parts.hpp"

namespace mpisample::output {
namespace {

std::string bytes_text(std::uint64_t bytes) {
    return format_bytes(static_cast<double>(bytes));
}

std::string unnamed_code_sentence(const model::Profile& profile, const analysis::Costs& costs) {
    constexpr double notable_unnamed_share = 0.1;
    const auto library = std::ranges::max_element(costs.libraries, {}, &analysis::LibraryCost::unnamed);
    if (library == costs.libraries.end()) return "";
    const double share = share_of(library->unnamed, profile.quality.total);
    if (share < notable_unnamed_share) return "";
    const std::string caller = short_name(library->named_caller);
    return fmt::format(" {} of the samples are in code without names in {}{}.", format_share(share),
                       cut_short(printable(library->name), 100), caller.empty() ? "" : ", most often under " + caller);
}

std::string crowding_sentence(const model::Profile& profile, const analysis::Costs& costs) {
    constexpr std::size_t most_named = 4;
    if (costs.crowding.empty()) return "";
    const analysis::Crowding& worst = costs.crowding.front();
    std::string ranks = worst.ranks.size() == 1 ? "rank " : "ranks ";
    for (std::size_t i = 0; i < std::min(worst.ranks.size(), most_named); ++i) {
        ranks += fmt::format("{}{}", i == 0 ? "" : i + 1 == worst.ranks.size() ? " and " : ", ", worst.ranks[i]);
    }
    if (worst.ranks.size() > most_named) ranks += fmt::format(" and {} more", worst.ranks.size() - most_named);
    const std::string cpus = cut_short(printable(worst.cpus), 60);
    return fmt::format(
        " {} busy threads of {} share {} on {}, and waited for {} for {} of their time, while {} {} of that node's {} "
        "CPUs idle.{} Bind them to separate cores, as with `mpirun --bind-to core` or `srun --cpus-per-task`.",
        worst.threads, ranks,
        worst.cpu_count == 1 ? fmt::format("one core (CPU {})", cpus)
                             : fmt::format("{} cores ({})", worst.cpu_count, cpus),
        printable(worst.host), worst.cpu_count == 1 ? "it" : "them", format_share(worst.waiting_share),
        profile.run.header.world_size > profile.ranks.size() ? "the ranks shown leave" : "the job leaves",
        worst.unused_cpus, worst.node_cpus,
        costs.crowding.size() > 1 ? fmt::format(" Such groups: {}.", costs.crowding.size()) : "");
}

std::string memory_sentences(const model::Profile& profile, const analysis::Costs& costs) {
    const analysis::MemoryFindings& memory = costs.memory;
    const auto of = [&](std::size_t index) { return costs.ranks[index].memory.value_or(analysis::RankMemory()); };
    std::string text;
    if (memory.stands_out) {
        text = fmt::format(" Rank {} stands out in memory: its peak is {}, against a median of {}.",
                           profile.ranks[memory.largest].rank, bytes_text(of(memory.largest).peak),
                           bytes_text(memory.median_peak));
    }
    if (memory.growing.empty()) return text;
    const std::size_t fastest = memory.growing.front(), others = memory.growing.size() - 1;
    return text + fmt::format(" The memory of rank {} keeps growing, by {} in the second half of the run{}.",
                              profile.ranks[fastest].rank, bytes_text(of(fastest).growth),
                              others == 0 ? "" : fmt::format(", and so does that of {} more", others));
}

}  // namespace

std::string whole_verdict(const model::Profile& profile, const analysis::Summary& summary) {
    if (profile.run.run_count > 1) {
        return fmt::format(
            "These are {} different runs, added up and not judged as one job. Compare them with `mpisample-report "
            "scaling` or `diff`.",
            profile.run.run_count);
    }
    return verdict(profile, summary) + crowding_sentence(profile, summary.costs) +
           unnamed_code_sentence(profile, summary.costs) + memory_sentences(profile, summary.costs);
}

std::vector<std::string> cost_facts(const model::Profile& profile, const analysis::Summary& summary) {
    const analysis::Costs& costs = summary.costs;
    std::vector<std::string> lines;
    if (const auto& pop = costs.efficiency; pop && (profile.ranks.size() > 1 || pop->openmp)) {
        lines.push_back(fmt::format("Parallel efficiency {} = load balance {} x communication {}{}{}",
                                    format_share(pop->parallel), format_share(pop->load_balance),
                                    format_share(pop->communication),
                                    pop->serialisation && pop->transfer
                                        ? fmt::format(" (serialisation {} x transfer {})",
                                                      format_share(*pop->serialisation), format_share(*pop->transfer))
                                        : "",
                                    pop->openmp ? "; OpenMP " + format_share(*pop->openmp) : ""));
    }
    if (costs.memory.nodes.empty()) return lines;
    std::uint64_t read = 0, written = 0;
    for (const analysis::RankCosts& rank : costs.ranks) {
        read += rank.read_bytes.value_or(0);
        written += rank.written_bytes.value_or(0);
    }
    const auto largest = costs.ranks[costs.memory.largest].memory.value_or(analysis::RankMemory());
    lines.push_back(fmt::format(
        "Peak memory {} in a rank, {} on a node{}", bytes_text(largest.peak),
        bytes_text(costs.memory.nodes.front().peaks),
        read + written == 0 ? "" : fmt::format("; {} read and {} written", bytes_text(read), bytes_text(written))));
    return lines;
}

}  // namespace mpisample::output
