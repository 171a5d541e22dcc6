#include "output/html/page_cells.hpp"

#include <algorithm>
#include <utility>

namespace mpisample::output {

void CellTable::Adder::flush() {
    const std::lock_guard lock(table_.mutexes_[cell_]);
    for (const std::uint32_t key : keys_) table_.cells_[cell_][key] += std::exchange(weights_[key], 0);
    keys_.clear();
}

PageNumbers CellTable::encode() const {
    PageNumbers numbers;
    // Each key carries its remainder on, so that many small weights are not all rounded away.
    std::unordered_map<std::uint32_t, std::uint64_t> remainders;
    for (const auto& cell : cells_) {
        std::vector<std::pair<std::uint32_t, std::uint64_t>> entries;
        for (const auto& [key, weight] : cell) {
            std::uint64_t& sum = remainders.try_emplace(key, step_ / 2).first->second += weight;
            if (sum >= step_) entries.emplace_back(key, sum / step_);
            sum %= step_;
        }
        std::ranges::sort(entries);
        numbers.put(entries.size());
        std::uint32_t previous = 0;
        for (const auto& [key, weight] : entries) {
            numbers.put(key - std::exchange(previous, key));
            numbers.put(weight);
        }
    }
    return numbers;
}

void CellTable::halve() {
    decltype(cells_) wider(cells_.size() / 2);
    for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
        for (const auto& [key, weight] : cells_[cell]) wider[cell / 2][key] += weight;
    }
    cells_ = std::move(wider);
}

}  // namespace mpisample::output
