#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "output/html/page_text.hpp"

namespace mpisample::output {

/// A weight for each key in each cell. The weights are whole numbers, so the sums are the same whichever thread comes
/// first.
class CellTable {
public:
    /// Adds to it from one thread. It sums up the cell that it is in, which spares a lock and a look-up for each
    /// sample.
    class Adder {
    public:
        Adder(CellTable& table, std::size_t keys) : table_(table), weights_(keys) {}

        void add(std::size_t cell, std::uint32_t key, std::uint64_t weight) {
            if (weight == 0) return;
            if (cell != cell_) flush();
            cell_ = cell;
            if (weights_[key] == 0) keys_.push_back(key);
            weights_[key] += weight;
        }
        void flush();

    private:
        CellTable& table_;
        std::size_t cell_ = 0;
        std::vector<std::uint64_t> weights_;
        std::vector<std::uint32_t> keys_;
    };

    /// The page gets the weights in multiples of `step`.
    explicit CellTable(std::size_t cells, std::uint64_t step = 1) : step_(step), cells_(cells), mutexes_(cells) {}

    /// For each cell a count, then that many pairs of the rise in the key and the weight.
    PageNumbers encode() const;

    /// Joins each two cells that follow one another.
    void halve();

private:
    std::uint64_t step_;
    std::vector<std::unordered_map<std::uint32_t, std::uint64_t>> cells_;
    std::vector<std::mutex> mutexes_;
};

}  // namespace mpisample::output
