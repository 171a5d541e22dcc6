#include "output/html/page_timeline.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/varint.hpp"
#include "model/parallel.hpp"
#include "output/html/page_text.hpp"
#include "output/report/measure.hpp"

namespace mpisample::output {
namespace {

constexpr std::size_t most_cell_bytes = 6 << 20;

/// Sums are kept in fixed point, which gives the same page whichever thread comes first.
constexpr double fixed_one = 1 << 16;

std::uint64_t to_fixed(double periods) {
    return std::llround(std::min(periods, 1e12) * fixed_one);
}

struct CellWeight {
    std::uint64_t sampled = 0, blamed = 0;

    bool is_zero() const { return sampled == 0 && blamed == 0; }
    void operator+=(const CellWeight& other) { sampled += other.sampled, blamed += other.blamed; }
};

/// The weights of each stack in each cell, for all threads to add to.
class CellTable {
public:
    explicit CellTable(const PageGrid& grid)
        : columns_(grid.cell_columns), cells_(grid.group_starts.size() * columns_), mutexes_(cells_.size()) {}

    void add(std::size_t cell, std::span<const std::uint32_t> stacks, std::span<const CellWeight> by_stack) {
        const std::lock_guard lock(mutexes_[cell]);
        for (const std::uint32_t stack : stacks) cells_[cell][stack] += by_stack[stack];
    }

    Json to_json(const PageGrid& grid) {
        while (true) {
            const auto samples = encode(&CellWeight::sampled), blame = encode(&CellWeight::blamed);
            if (columns_ > 1 && samples.size() + blame.size() > most_cell_bytes) {
                halve_columns();
                continue;
            }
            return {{"first_rows", grid.group_starts},
                    {"columns", columns_},
                    {"samples", base64(samples)},
                    {"blame", base64(blame)}};
        }
    }

private:
    std::vector<std::uint8_t> encode(std::uint64_t CellWeight::*part) const {
        std::vector<std::uint8_t> bytes;
        const auto put = [&](std::uint64_t number) { base::put_varint(std::back_inserter(bytes), number); };
        constexpr auto fixed_per_weight = static_cast<std::uint64_t>(fixed_one) / page_weights_per_period;
        for (const auto& cell : cells_) {
            std::vector<std::pair<std::uint32_t, std::uint64_t>> entries;
            for (const auto& [stack, sums] : cell) {
                const std::uint64_t weight = (sums.*part + fixed_per_weight / 2) / fixed_per_weight;
                if (weight > 0) entries.emplace_back(stack, weight);
            }
            std::ranges::sort(entries);
            put(entries.size());
            std::uint32_t previous = 0;
            for (const auto& [stack, weight] : entries) put(stack - std::exchange(previous, stack)), put(weight);
        }
        return bytes;
    }

    void halve_columns() {
        decltype(cells_) wider(cells_.size() / 2);
        for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
            for (const auto& [stack, weight] : cells_[cell]) wider[cell / 2][stack] += weight;
        }
        cells_ = std::move(wider);
        columns_ /= 2;
    }

    std::size_t columns_;
    std::vector<std::unordered_map<std::uint32_t, CellWeight>> cells_;
    std::vector<std::mutex> mutexes_;
};

/// One thread's sums for the cell that it is in, which spares the table a lock and a look-up for each sample.
class CellBuffer {
public:
    CellBuffer(CellTable& table, std::size_t stacks) : table_(table), by_stack_(stacks) {}

    void add(std::size_t cell, std::uint32_t stack, CellWeight weight) {
        if (cell != cell_) flush();
        cell_ = cell;
        if (weight.is_zero()) return;
        if (by_stack_[stack].is_zero()) stacks_.push_back(stack);
        by_stack_[stack] += weight;
    }

    void flush() {
        table_.add(cell_, stacks_, by_stack_);
        for (const std::uint32_t stack : stacks_) by_stack_[stack] = {};
        stacks_.clear();
    }

private:
    CellTable& table_;
    std::size_t cell_ = 0;
    std::vector<CellWeight> by_stack_;
    std::vector<std::uint32_t> stacks_;
};

/// Calls `visit` with each column of the picture that the sample touches, its part in there, and that part's periods.
template <typename Visit>
void for_each_column(const PageGrid& grid, const model::TimedCount& sample, Visit visit) {
    const std::int64_t from_ns = grid.span.from_ns, to_ns = grid.span.to_ns;
    const double width_ns = static_cast<double>(to_ns - from_ns) / static_cast<double>(grid.columns);
    const auto column_at = [&](std::int64_t time_ns) {
        const auto offset = static_cast<double>(std::clamp(time_ns, from_ns, to_ns) - from_ns);
        return std::min(static_cast<std::size_t>(offset / width_ns), grid.columns - 1);
    };
    const auto periods = static_cast<double>(sample.weight);
    const std::size_t first = column_at(sample.begin_ns), last = column_at(sample.end_ns);
    if (first >= last) return visit(last, sample, periods);
    const double periods_per_ns = periods / static_cast<double>(sample.end_ns - sample.begin_ns);
    model::TimedCount part = sample;
    for (std::size_t column = first; column <= last; ++column, part.begin_ns = part.end_ns) {
        const auto edge_ns = from_ns + static_cast<std::int64_t>(width_ns * static_cast<double>(column + 1));
        part.end_ns = column == last ? sample.end_ns : std::max(part.begin_ns, edge_ns);
        visit(column, part, periods_per_ns * static_cast<double>(part.end_ns - part.begin_ns));
    }
}

using PictureRow = std::vector<analysis::StateWeights>;

Json picture_json(const model::Profile& profile, const PageGrid& grid, const std::vector<PictureRow>& picture) {
    std::vector<std::uint8_t> shares;
    Json rows = Json::array();
    for (std::size_t row = 0; row < picture.size(); ++row) {
        const std::size_t first = grid.row_starts[row];
        const std::size_t end = row + 1 < picture.size() ? grid.row_starts[row + 1] : profile.ranks.size();
        rows.push_back({{"first", profile.ranks[first].rank},
                        {"last", profile.ranks[end - 1].rank},
                        {"late", std::ranges::count(grid.late, first) > 0}});
        for (const analysis::StateWeights& cell : picture[row]) {
            for (const std::uint64_t weight : cell) shares.push_back(std::lround(255 * share_of(weight, cell.total())));
        }
    }
    return {{"rows", rows},
            {"columns", grid.columns},
            {"from_s", static_cast<double>(grid.span.from_ns) * 1e-9},
            {"to_s", static_cast<double>(grid.span.to_ns) * 1e-9},
            {"shares", base64(shares)}};
}

}  // namespace

void add_page_timeline(const model::Profile& profile, const analysis::MpiStacks& mpi, const analysis::Summary& summary,
                       const PageStacks& stacks, const PageGrid& grid, Json& data) {
    // The page itself chooses between CPU time and wall time.
    model::Selection wall_time = profile.selection;
    wall_time.time = model::TimeKind::wall;
    CellTable table(grid);
    std::vector<CellBuffer> buffers(model::worker_count(profile.selection.jobs), {table, stacks.weights().size()});
    std::vector<PictureRow> picture(grid.row_starts.size(), PictureRow(grid.columns));
    std::mutex picture_mutex;
    const int column_shift = std::countr_zero(grid.columns / grid.cell_columns);
    profile.for_each_rank("drawing", [&](std::size_t index, model::RankReader& rank, unsigned worker) {
        const std::size_t row = grid.row_of(index), first_cell = grid.group_of(row) * grid.cell_columns;
        PictureRow states(grid.columns);
        const auto blame = summary.blame ? std::optional(summary.blame->of_rank(index, rank)) : std::nullopt;
        const auto add = [&](std::size_t column, const model::TimedCount& part, double periods) {
            const bool followed = summary.ranks[index].follows(part);
            if (followed) states[column].of(mpi.state(part)) += to_fixed(periods);
            const bool shown = followed || wall_time.counts(part.kind, part.main_thread);
            buffers[worker].add(first_cell + (column >> column_shift), stacks.id(part),
                                {shown ? to_fixed(periods) : 0, blame ? to_fixed(blame->charge(part)) : 0});
        };
        rank.read_timeline([&](std::span<const model::TimedCount> samples) {
            for (const model::TimedCount& sample : samples) for_each_column(grid, sample, add);
        });
        buffers[worker].flush();
        const std::lock_guard lock(picture_mutex);
        for (std::size_t column = 0; column < grid.columns; ++column) picture[row][column] += states[column];
    });
    data["picture"] = picture_json(profile, grid, picture);
    data["cells"] = table.to_json(grid);
}

}  // namespace mpisample::output
