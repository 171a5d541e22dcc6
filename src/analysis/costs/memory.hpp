#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/profile.hpp"

namespace mpisample::analysis {

/// Resident bytes.
struct RankMemory {
    std::uint64_t peak = 0;
    std::uint64_t growth = 0;  ///< Over the second half of its life, if it was still growing at the end.
};

struct NodeMemory {
    std::string host;
    std::uint64_t ranks = 0, peaks = 0;  ///< The sum of its ranks' peaks.
};

/// Ranks are indices in Profile::ranks.
struct MemoryFindings {
    std::vector<NodeMemory> nodes;  ///< The fullest first.
    std::uint64_t median_peak = 0;
    std::size_t largest = 0;
    bool stands_out = false;
    std::vector<std::size_t> growing;  ///< The fastest first.
};

std::optional<RankMemory> measure_memory(const model::Profile& profile, std::size_t index, model::RankReader& rank);
MemoryFindings judge_memory(const model::Profile& profile, std::span<const std::optional<RankMemory>> ranks);

}  // namespace mpisample::analysis
