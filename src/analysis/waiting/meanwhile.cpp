#include "analysis/waiting/meanwhile.hpp"

#include <numeric>

#include "model/parallel.hpp"

namespace mpisample::analysis {
namespace {

/// A worker takes this many instants in a row, which share their cache lines.
constexpr std::size_t instants_in_block = 64;

class InstantCharger {
public:
    InstantCharger(WaitGraph& graph, std::span<const double> open, Meanwhile& result)
        : graph_(graph),
          open_(open),
          result_(result),
          waits_(graph.waits.size()),
          cells_(graph.ranks.size()),
          next_waiter_(cells_.size()) {}

    /// Gives what could not be charged.
    double charge(std::size_t at) {
        gather(at);
        find_ways();
        for (auto number = reached_.rbegin(); number != reached_.rend(); ++number) {
            const Active& wait = waits_[*number];
            if (wait.working == 0) {
                waits_[wait.through].load += wait.load;
                continue;
            }
            const auto each = static_cast<float>(wait.load / wait.working);
            for (const std::uint32_t partner : graph_.waits[*number].partners) {
                if (cells_[partner] != RankWaits::works) continue;
                graph_.ranks[partner].cells[at] = RankWaits::is_waited_for;
                if (each > 0) result_.charges[partner][at] += each;
            }
        }
        double unexplained = 0;
        for (const std::uint32_t number : active_) {
            const Wait& wait = graph_.waits[number];
            if (!waits_[number].is_reached && wait.amount > 0)
                unexplained += waits_[number].load * (1 - wait.doubtful / wait.amount);
            waits_[number] = {};
        }
        return unexplained;
    }

private:
    static constexpr std::uint32_t nobody = UINT32_MAX;

    struct Active {
        double load = 0;
        std::uint32_t first_waiter = nobody;
        std::uint32_t working = 0;  ///< Of its partners.
        std::uint32_t through = 0;  ///< If none works: the wait of one of them.
        bool is_reached = false;
    };

    void gather(std::size_t at) {
        active_.clear();
        for (std::uint32_t rank = 0; rank < cells_.size(); ++rank) {
            cells_[rank] = graph_.ranks[rank].cells[at];
            if (cells_[rank] < RankWaits::first_wait) continue;
            const std::uint32_t number = graph_.ranks[rank].waits[cells_[rank] - RankWaits::first_wait].wait;
            if (waits_[number].first_waiter == nobody) active_.push_back(number);
            next_waiter_[rank] = std::exchange(waits_[number].first_waiter, rank);
            waits_[number].load += open_[number] * graph_.instants.periods_each;
        }
    }

    /// Breadth first from the ranks that work, so each wait takes the shortest way to one.
    void find_ways() {
        reached_.clear();
        for (const std::uint32_t number : active_) {
            if (graph_.waits[number].lacks_partners) continue;
            Active& wait = waits_[number];
            for (const std::uint32_t partner : graph_.waits[number].partners)
                wait.working += cells_[partner] == RankWaits::works ? 1 : 0;
            wait.is_reached = wait.working > 0;
            if (wait.is_reached) reached_.push_back(number);
        }
        for (std::size_t i = 0; i < reached_.size() && reached_.size() < active_.size(); ++i) {
            const std::uint32_t through = reached_[i];
            if (graph_.waits[through].kind == Wait::Kind::any_source) continue;
            for (std::uint32_t rank = waits_[through].first_waiter; rank != nobody; rank = next_waiter_[rank]) {
                for (const std::uint32_t number : graph_.waits_for_rank[rank]) {
                    Active& wait = waits_[number];
                    if (wait.first_waiter == nobody || wait.is_reached || graph_.waits[number].lacks_partners) continue;
                    wait.is_reached = true;
                    wait.through = through;
                    reached_.push_back(number);
                }
            }
        }
    }

    WaitGraph& graph_;
    std::span<const double> open_;
    Meanwhile& result_;
    std::vector<Active> waits_;
    std::vector<std::uint8_t> cells_;
    std::vector<std::uint32_t> next_waiter_, active_, reached_;
};

}  // namespace

Meanwhile charge_meanwhile(WaitGraph& graph, std::span<const double> open, unsigned jobs) {
    const std::size_t instants = graph.instants.count;
    Meanwhile result{std::vector(graph.ranks.size(), std::vector<float>(instants))};
    std::vector<InstantCharger> chargers(model::worker_count(jobs), {graph, open, result});
    std::vector<double> unexplained((instants + instants_in_block - 1) / instants_in_block);
    model::for_each_index(unexplained.size(), jobs, "following waits", [&](std::size_t block, unsigned worker) {
        const std::size_t end = std::min(instants, (block + 1) * instants_in_block);
        for (std::size_t at = block * instants_in_block; at < end; ++at)
            unexplained[block] += chargers[worker].charge(at);
    });
    result.unexplained = std::accumulate(unexplained.begin(), unexplained.end(), 0.0);
    return result;
}

}  // namespace mpisample::analysis
