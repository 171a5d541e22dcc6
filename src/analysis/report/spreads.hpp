#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "analysis/report/summary.hpp"

namespace mpisample::analysis {

/// Accumulates the Spread (total, minimum and maximum over ranks) of several quantities. Each worker thread has its
/// own, and adds one rank at a time.
class Spreads {
public:
    explicit Spreads(std::size_t size) : current_(size) {}

    void add(std::size_t quantity, std::uint64_t weight) { current_[quantity] += weight; }

    /// All that was added since the last call was this rank's.
    void end_rank(std::uint32_t rank) {
        const bool is_first = spreads_.empty();
        spreads_.resize(current_.size());
        for (std::size_t i = 0; i < current_.size(); ++i) {
            const Spread one{current_[i], current_[i], current_[i], rank, rank};
            spreads_[i] = is_first ? one : joined(spreads_[i], one);
        }
        std::ranges::fill(current_, 0);
    }

    void merge(const Spreads& other) {
        if (spreads_.empty()) {
            spreads_ = other.spreads_;
            return;
        }
        for (std::size_t i = 0; i < other.spreads_.size(); ++i) spreads_[i] = joined(spreads_[i], other.spreads_[i]);
    }

    Spread operator[](std::size_t quantity) const { return spreads_.empty() ? Spread{} : spreads_[quantity]; }

private:
    static Spread joined(Spread a, const Spread& b) {
        a.total += b.total;
        if (b.min < a.min || (b.min == a.min && b.min_rank < a.min_rank)) a.min = b.min, a.min_rank = b.min_rank;
        if (b.max > a.max || (b.max == a.max && b.max_rank < a.max_rank)) a.max = b.max, a.max_rank = b.max_rank;
        return a;
    }

    std::vector<std::uint64_t> current_;
    std::vector<Spread> spreads_;
};

/// Entries that tie keep their order.
template <typename Entry, typename Weight>
void sort_largest_first(std::vector<Entry>& entries, Weight weight) {
    std::ranges::stable_sort(entries, std::greater<>{}, weight);
}

}  // namespace mpisample::analysis
