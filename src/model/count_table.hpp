#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "base/pair_table.hpp"
#include "model/profile.hpp"

namespace mpisample::model {

/// Adds up counts that differ only in weight.
class CountTable {
public:
    void add(const Count& count) {
        if (count.weight == 0) return;
        const std::uint32_t index = keys_.add({base::join_halves(count.stack, count.thread), manner_of(count)});
        if (index == counts_.size()) return counts_.push_back(count);
        counts_[index].weight += count.weight;
    }

    std::vector<Count> by_stack() && {
        const auto key = [](const Count& count) { return std::tuple(count.stack, count.thread, manner_of(count)); };
        std::sort(counts_.begin(), counts_.end(), [&](const Count& a, const Count& b) { return key(a) < key(b); });
        return std::move(counts_);
    }

    /// A count's *manner* packs its sample kind and its two thread flags into one number below `manners`.
    static constexpr unsigned manners = format::sample_kind_count * 4;
    static unsigned manner_of(const Count& count) {
        return static_cast<unsigned>(count.kind) * 4 + (count.main_thread ? 2 : 0) + (count.principal ? 1 : 0);
    }
    static Count count_of(StackId stack, unsigned manner, std::uint64_t weight) {
        return {stack, 0, static_cast<SampleKind>(manner / 4), (manner & 2) != 0, (manner & 1) != 0, weight};
    }

private:
    base::PairTable keys_;
    std::vector<Count> counts_;
};

}  // namespace mpisample::model
