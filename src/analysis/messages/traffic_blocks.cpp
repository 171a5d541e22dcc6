#include <fmt/format.h>

#include <algorithm>

#include "analysis/messages/messages.hpp"

namespace mpisample::analysis {

std::string block_text(std::uint64_t first, std::uint64_t ranks) {
    return ranks == 1 ? std::to_string(first) : fmt::format("{}-{}", first, first + ranks - 1);
}

TrafficBlocks sum_in_blocks(std::span<const RankPair> pairs, std::uint32_t most_blocks) {
    if (pairs.empty()) return {};
    std::uint64_t highest = 0, widest = 1;
    for (const RankPair& pair : pairs) {
        highest = std::max<std::uint64_t>({highest, pair.sender, pair.receiver});
        widest = std::max<std::uint64_t>(widest, pair.receivers);
    }
    // If senders have counted their peers in blocks, the width has to be a multiple of that block size.
    const std::uint64_t width = (highest / most_blocks / widest + 1) * widest, count = highest / width + 1;
    TrafficBlocks blocks{{}, std::vector<Traffic>(count * count)};
    for (const RankPair& pair : pairs)
        blocks.cells[pair.sender / width * count + pair.receiver / width].add(pair.messages);
    for (std::uint64_t first = 0; first <= highest; first += width)
        blocks.labels.push_back(block_text(first, std::min(width, highest + 1 - first)));
    return blocks;
}

}  // namespace mpisample::analysis
