#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <nlohmann/json.hpp>

#include "analysis/waiting/sample_states.hpp"
#include "model/parallel.hpp"
#include "output/html/page_cells.hpp"
#include "output/html/page_parts.hpp"
#include "output/report/measure.hpp"

namespace mpisample::output {
namespace {

constexpr std::size_t most_cell_bytes = 5'000'000;

/// Blame comes in fractions of a period. These many parts make one while it is summed, and in the page.
constexpr std::uint64_t summed_blame_parts = 1 << 16, page_blame_parts = 64;

/// The places of the cell tables. The first has states as its keys, and the others stacks.
enum Layer : std::uint8_t { state_layer, sample_layer, blame_layer, first_counter_layer };

/// Sorts the samples and metrics of all ranks into the page's grid.
class PageTimeline {
public:
    PageTimeline(const model::Profile& profile, const analysis::MpiStacks& mpi, const analysis::Summary& summary,
                 const PageStacks& stacks, const PageGrid& grid, std::span<const std::string> counters)
        : profile_(profile),
          mpi_(mpi),
          summary_(summary),
          stacks_(stacks),
          grid_(grid),
          counters_(counters),
          wall_time_(profile.selection),
          cell_time_(grid.time.joined(grid.cell_columns)),
          adders_(model::worker_count(profile.selection.jobs)),
          picture_(grid.row_starts.size() * grid.time.count) {
        wall_time_.time = model::TimeKind::wall;  // The page itself chooses between CPU time and wall time.
        const std::size_t cells = grid.group_starts.size() * grid.cell_columns;
        for (std::size_t layer = 0; layer < first_counter_layer + counters.size(); ++layer) {
            layers_.emplace_back(cells, layer == blame_layer ? summed_blame_parts / page_blame_parts : 1);
            const std::size_t keys = layer == state_layer ? analysis::state_count : stacks.weights().size();
            for (auto& adders : adders_) adders.emplace_back(layers_.back(), keys);
        }
        metrics_.resident = metrics_.read = metrics_.written = std::vector<std::uint64_t>(cells);
    }

    void add_rank(std::size_t index, model::RankReader& rank, unsigned worker) {
        const std::size_t row = grid_.row_of(index), first_cell = grid_.group_of(row) * grid_.cell_columns;
        const std::vector<analysis::StateWeights> states = add_samples(index, rank, first_cell, adders_[worker]);
        add_counters(rank, first_cell, adders_[worker]);
        for (CellTable::Adder& adder : adders_[worker]) adder.flush();
        const auto [resident, read, written] = cell_time_.metrics(profile_.ranks[index], rank);

        const std::lock_guard lock(mutex_);
        for (std::size_t column = 0; column < states.size(); ++column)
            picture_[row * states.size() + column] += states[column];
        const auto merge = [&](const auto& own, std::vector<std::uint64_t>& all, auto join) {
            const auto cells = std::span(all).subspan(first_cell);
            std::transform(own.begin(), own.end(), cells.begin(), cells.begin(), join);
        };
        merge(resident, metrics_.resident, std::ranges::max);
        merge(read, metrics_.read, std::plus<>{});
        merge(written, metrics_.written, std::plus<>{});
    }

    Json picture_json() const {
        Json ranks = Json::array(), rows = Json::array();
        for (const model::Rank& rank : profile_.ranks) ranks.push_back(rank.rank);
        for (std::size_t row = 0; row < grid_.row_starts.size(); ++row) {
            const std::size_t first = grid_.row_starts[row];
            const std::size_t end = row + 1 < grid_.row_starts.size() ? grid_.row_starts[row + 1] : ranks.size();
            const bool late =
                end == first + 1 && summary_.lateness && std::ranges::count(summary_.lateness->stragglers, first) > 0;
            rows.push_back({{"first", first},
                            {"end", end},
                            {"named", std::ranges::count(grid_.named, first) > 0},
                            {"late", late}});
        }
        PageNumbers shares;
        for (const analysis::StateWeights& point : picture_) {
            const std::uint64_t total = point.total();
            for (const std::uint64_t weight : point) shares.put(std::lround(100 * share_of(weight, total)));
        }
        return {{"ranks", std::move(ranks)},
                {"rows", std::move(rows)},
                {"columns", grid_.time.count},
                {"from_ns", grid_.time.from_ns},
                {"to_ns", grid_.time.edge(grid_.time.count)},
                {"end_ns", grid_.time.end_ns},
                {"shares", shares.text()}};
    }

    /// Joins columns until the cells fit.
    Json cells_json() {
        for (std::size_t columns = grid_.cell_columns;; columns /= 2) {
            std::vector<std::string> texts;
            std::size_t bytes = 0;
            for (const CellTable& layer : layers_) {
                const PageNumbers numbers = layer.encode();
                bytes += numbers.size();
                texts.push_back(numbers.text());
            }
            if (columns == 1 || bytes <= most_cell_bytes) {
                return {{"first_rows", grid_.group_starts},
                        {"columns", columns},
                        {"states", texts[state_layer]},
                        {"samples", texts[sample_layer]},
                        {"blame", summary_.blame ? Json(texts[blame_layer]) : Json()},
                        {"blame_parts", page_blame_parts},
                        {"counters", std::vector(texts.begin() + first_counter_layer, texts.end())}};
            }
            for (CellTable& layer : layers_) layer.halve();
        }
    }

    Json metrics_json() const {
        const auto text = [](const std::vector<std::uint64_t>& values) {
            PageNumbers numbers;
            for (const std::uint64_t value : values) numbers.put(value);
            return std::ranges::max(values) == 0 ? Json() : Json(numbers.text());
        };
        return {{"columns", grid_.cell_columns},
                {"resident", text(metrics_.resident)},
                {"read", text(metrics_.read)},
                {"written", text(metrics_.written)}};
    }

private:
    using Adders = std::vector<CellTable::Adder>;

    /// Gives the rank's row of the picture.
    std::vector<analysis::StateWeights> add_samples(std::size_t index, model::RankReader& rank, std::size_t first_cell,
                                                    Adders& adders) const {
        std::vector<analysis::StateWeights> states(grid_.time.count);
        analysis::SampleStates restated(mpi_, summary_.ranks[index]);
        const int shift = std::countr_zero(grid_.time.count / grid_.cell_columns);
        const auto blame = summary_.blame ? std::optional(summary_.blame->charges.of_rank(index, rank)) : std::nullopt;
        rank.read_timeline([&](std::span<const model::TimedCount> samples) {
            for (const model::TimedCount& sample : samples) {
                const bool followed = summary_.ranks[index].is_rank_thread(sample);
                const bool shown = wall_time_.counts(sample.kind, sample.main_thread);
                grid_.time.split(sample, [&](std::size_t column, const model::TimedCount& part) {
                    const std::size_t cell = first_cell + (column >> shift);
                    if (shown) adders[sample_layer].add(cell, stacks_.id(part), part.weight);
                    if (!followed) return;
                    restated.divide(part, [&](analysis::State state, std::uint64_t weight) {
                        adders[state_layer].add(cell, static_cast<std::uint32_t>(state), weight);
                        states[column].of(state) += weight;
                    });
                });
                if (blame && !blame->counts.empty()) add_blame(*blame, sample, first_cell, adders[blame_layer]);
            }
        });
        return states;
    }

    /// The charges of a sample's parts say where its own charge goes. They need not add up to it.
    void add_blame(const analysis::Charges::OfRank& blame, const model::TimedCount& sample, std::size_t first_cell,
                   CellTable::Adder& adder) const {
        const double whole = blame.charge(sample);
        if (whole <= 0) return;
        const auto add = [&](std::size_t column, double periods) {
            adder.add(first_cell + column, stacks_.id(sample),
                      std::llround(std::min(periods, 1e12) * summed_blame_parts));
        };
        double parts = 0;
        if (cell_time_.at(sample.begin_ns) != cell_time_.at(sample.end_ns))
            cell_time_.split(sample, [&](std::size_t, const model::TimedCount& part) { parts += blame.charge(part); });
        if (parts <= 0) return add(cell_time_.at(sample.end_ns), whole);
        cell_time_.split(sample, [&](std::size_t column, const model::TimedCount& part) {
            add(column, whole * blame.charge(part) / parts);
        });
    }

    void add_counters(model::RankReader& rank, std::size_t first_cell, Adders& adders) const {
        for (std::size_t counter = 0; counter < counters_.size(); ++counter) {
            rank.read_counter_timeline(counters_[counter], [&](std::span<const model::TimedCount> samples) {
                for (const model::TimedCount& sample : samples) {
                    if (!profile_.selection.counts(sample.kind, sample.main_thread)) continue;
                    adders[first_counter_layer + counter].add(first_cell + cell_time_.at(sample.end_ns),
                                                              stacks_.id(sample), sample.weight);
                }
            });
        }
    }

    const model::Profile& profile_;
    const analysis::MpiStacks& mpi_;
    const analysis::Summary& summary_;
    const PageStacks& stacks_;
    const PageGrid& grid_;
    std::span<const std::string> counters_;
    model::Selection wall_time_;
    analysis::TimeColumns cell_time_;
    std::deque<CellTable> layers_;
    std::vector<Adders> adders_;  ///< By worker and layer.

    std::mutex mutex_;
    std::vector<analysis::StateWeights> picture_;  ///< By row and column.
    analysis::MetricColumns metrics_;              ///< By cell.
};

}  // namespace

void add_page_timeline(const model::Profile& profile, const analysis::MpiStacks& mpi, const analysis::Summary& summary,
                       const PageStacks& stacks, const PageGrid& grid, std::span<const std::string> counters,
                       Json& data) {
    PageTimeline timeline(profile, mpi, summary, stacks, grid, counters);
    profile.for_each_rank("drawing", [&](std::size_t index, model::RankReader& rank, unsigned worker) {
        timeline.add_rank(index, rank, worker);
    });
    data["picture"] = timeline.picture_json();
    data["cells"] = timeline.cells_json();
    data["metrics"] = timeline.metrics_json();
}

}  // namespace mpisample::output
