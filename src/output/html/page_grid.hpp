#pragma once

#include <cstdint>
#include <vector>

#include "analysis/report/summary.hpp"

namespace mpisample::output {

/// How the page divides ranks and time. The picture of states is fine; the cells that hold stacks are as fine as the
/// page's size allows, and each covers whole rows and columns of the picture.
struct PageGrid {
    /// `stack_weights` bound how many stacks the cells can hold.
    PageGrid(const model::Profile& profile, const analysis::Summary& summary,
             const std::vector<std::uint64_t>& stack_weights);

    std::size_t row_of(std::size_t rank_index) const;
    std::size_t group_of(std::size_t row) const;

    analysis::TimeSpan span;
    std::vector<std::size_t> late;          ///< The worst stragglers, which get a row and a group of their own.
    std::vector<std::size_t> row_starts;    ///< In Profile::ranks.
    std::vector<std::size_t> group_starts;  ///< In the rows.
    std::size_t columns = 1;                ///< Both are powers of two.
    std::size_t cell_columns = 1;
};

}  // namespace mpisample::output
