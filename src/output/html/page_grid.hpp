#pragma once

#include <cstdint>
#include <vector>

#include "analysis/report/summary.hpp"
#include "analysis/report/time_columns.hpp"

namespace mpisample::output {

/// How the page divides ranks and time. The picture of states is fine; the cells that hold stacks are as fine as the
/// page's size allows, and each covers whole rows and columns of the picture.
struct PageGrid {
    /// `stack_weights` bound how many stacks the cells can hold.
    PageGrid(const model::Profile& profile, const analysis::Summary& summary, std::vector<std::size_t> named_ranks,
             const std::vector<std::uint64_t>& stack_weights);

    std::size_t row_of(std::size_t rank_index) const;
    std::size_t group_of(std::size_t row) const;

    std::vector<std::size_t> named;         ///< In Profile::ranks. Each gets a row and a group of its own.
    std::vector<std::size_t> row_starts;    ///< In Profile::ranks.
    std::vector<std::size_t> group_starts;  ///< In the rows.
    analysis::TimeColumns time;             ///< The picture's. Both numbers of columns are powers of two.
    std::size_t cell_columns;
};

}  // namespace mpisample::output
