#include "output/html/page_grid.hpp"

#include <algorithm>
#include <bit>
#include <set>

namespace mpisample::output {
namespace {

constexpr std::size_t most_rows = 128;
constexpr std::size_t most_columns = 512, most_cell_columns = 256;
constexpr std::uint64_t most_cell_entries = 1'500'000;

/// Where the parts start if `count` things are divided evenly, but each of `alone` is a part of its own.
std::vector<std::size_t> part_starts(std::size_t count, std::size_t parts, const std::vector<std::size_t>& alone) {
    std::set<std::size_t> starts;
    for (std::size_t start = 0; start < count; start += (count + parts - 1) / parts) starts.insert(start);
    for (const std::size_t index : alone) starts.insert({index, index + 1});
    starts.erase(count);
    return {starts.begin(), starts.end()};
}

std::size_t part_holding(const std::vector<std::size_t>& starts, std::size_t index) {
    return std::ranges::upper_bound(starts, index) - starts.begin() - 1;
}

/// A stack is in no more cells than it has samples.
bool stacks_fit(const std::vector<std::uint64_t>& stack_weights, std::uint64_t cells) {
    std::uint64_t entries = 0;
    for (const std::uint64_t weight : stack_weights) entries += std::min(weight, cells);
    return entries <= most_cell_entries;
}

/// A column of few samples would show their noise.
std::size_t picture_columns(const analysis::Summary& summary) {
    const std::uint64_t samples_per_rank = summary.state_totals().total() / summary.ranks.size();
    return std::bit_floor(std::clamp<std::uint64_t>(samples_per_rank / 3, 16, most_columns));
}

}  // namespace

PageGrid::PageGrid(const model::Profile& profile, const analysis::Summary& summary,
                   std::vector<std::size_t> named_ranks, const std::vector<std::uint64_t>& stack_weights)
    : named(std::move(named_ranks)),
      row_starts(part_starts(profile.ranks.size(), most_rows, named)),
      time(profile, picture_columns(summary)),
      cell_columns(std::min(time.count, most_cell_columns)) {
    std::vector<std::size_t> named_rows(named.size());
    std::ranges::transform(named, named_rows.begin(), [&](std::size_t index) { return row_of(index); });
    for (std::size_t groups = row_starts.size();;) {
        group_starts = part_starts(row_starts.size(), groups, named_rows);
        if (groups * cell_columns == 1 || stacks_fit(stack_weights, group_starts.size() * cell_columns)) break;
        if (groups == 1 || cell_columns > 2 * groups) {
            cell_columns /= 2;
        } else {
            groups = (groups + 1) / 2;
        }
    }
}

std::size_t PageGrid::row_of(std::size_t rank_index) const {
    return part_holding(row_starts, rank_index);
}

std::size_t PageGrid::group_of(std::size_t row) const {
    return part_holding(group_starts, row);
}

}  // namespace mpisample::output
