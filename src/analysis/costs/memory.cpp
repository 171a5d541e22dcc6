#include "analysis/costs/memory.hpp"

#include <map>

#include "analysis/report/spreads.hpp"
#include "format/metric_names.hpp"

namespace mpisample::analysis {
namespace {

/// Less than this is not worth a sentence.
constexpr std::uint64_t notable_bytes = 64 << 20;

/// Memory also grows while a program sets itself up, so a shorter run shows no trend.
constexpr std::int64_t shortest_trend_ns = 2'000'000'000;

/// The growth over the second half of a rank's life, or 0 unless it is large and steady. Steady means that each of the
/// half's four quarters has at least a sixteenth of it.
std::uint64_t steady_growth(std::span<const format::MetricValue> values, std::int64_t end_ns, std::int64_t life_ns) {
    constexpr int steps = 4;
    if (life_ns < shortest_trend_ns) return 0;
    std::array<std::uint64_t, steps + 1> sizes{};
    for (int step = 0; step <= steps; ++step) {
        // A program frees its memory as it ends, so the very end is left out.
        const std::int64_t moment = end_ns - life_ns / 32 - (steps - step) * (life_ns / 8);
        for (const format::MetricValue& value : values) {
            if (value.time_ns <= moment) sizes[step] = value.value;
        }
    }
    if (sizes.front() == 0 || sizes.back() < sizes.front() + std::max(notable_bytes, sizes.front() / 8)) return 0;
    const std::uint64_t growth = sizes.back() - sizes.front();
    const auto stall = [&](std::uint64_t before, std::uint64_t after) { return after < before + growth / 16; };
    return std::ranges::adjacent_find(sizes, stall) == sizes.end() ? growth : 0;
}

}  // namespace

std::optional<RankMemory> measure_memory(const model::Profile& profile, std::size_t index, model::RankReader& rank) {
    const std::vector<format::MetricValue> values = rank.metric_values(format::names::resident);
    RankMemory memory{rank.value_before_range(format::names::resident).value_or(0)};
    for (const format::MetricValue& value : values) memory.peak = std::max(memory.peak, value.value);
    // The kernel's high-water mark also catches peaks between two readings, but it covers the whole run.
    if (!profile.selection.has_time_range()) {
        for (const auto& value : rank.metric_values(format::names::peak_resident))
            memory.peak = std::max(memory.peak, value.value);
    }
    if (memory.peak == 0) return std::nullopt;
    const model::Rank& life = profile.ranks[index];
    memory.growth = steady_growth(values, profile.selection.clamp(life.end_ns), life.elapsed_ns);
    return memory;
}

MemoryFindings judge_memory(const model::Profile& profile, std::span<const std::optional<RankMemory>> ranks) {
    MemoryFindings findings;
    std::map<std::string, NodeMemory> nodes;
    std::vector<std::uint64_t> peaks;
    std::uint64_t highest = 0;
    for (std::size_t index = 0; index < ranks.size(); ++index) {
        const auto [peak, growth] = ranks[index].value_or(RankMemory());
        if (peak == 0) continue;
        NodeMemory& node = nodes[profile.ranks[index].host];
        node = {profile.ranks[index].host, node.ranks + 1, node.peaks + peak};
        peaks.push_back(peak);
        if (peak > highest) highest = peak, findings.largest = index;
        if (growth != 0) findings.growing.push_back(index);
    }
    if (peaks.empty()) return findings;
    for (const auto& [host, node] : nodes) findings.nodes.push_back(node);
    sort_largest_first(findings.nodes, &NodeMemory::peaks);
    sort_largest_first(findings.growing, [&](std::size_t index) { return ranks[index].value_or(RankMemory()).growth; });
    std::ranges::sort(peaks);
    findings.median_peak = peaks[(peaks.size() - 1) / 2];
    findings.stands_out = highest >= findings.median_peak + std::max(notable_bytes, findings.median_peak / 2);
    return findings;
}

}  // namespace mpisample::analysis
