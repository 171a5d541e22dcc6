#include "analysis/replay/stand_ins.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "format/turn_meter.hpp"

namespace mpisample::analysis {
namespace {

/// Windows and samples are compared by *category*: the call site, the stretch's length in steps of half a doubling, and
/// whether the time is in the call or the stretch. It is coarser than a class, since turns of the same code scatter
/// over several classes.
std::uint32_t category_of(std::uint32_t turn_class, bool in_call) {
    return turn_class / (format::mpi::classes_in_doubling / 2) * 2 + (in_call ? 1 : 0);
}

using CategoryShares = std::unordered_map<std::uint32_t, double>;

double share_of(const CategoryShares& categories, std::uint32_t category) {
    const auto found = categories.find(category);
    return found != categories.end() ? found->second : 0;
}

/// The share of a window's time in each category.
CategoryShares categories_of(const Replay& replay, const Segment& window) {
    CategoryShares categories;
    for (TurnId id = window.first; id < window.end; ++id) {
        const Turn& turn = replay.turns[id];
        if (!turn.has(Turn::typical)) continue;
        categories[category_of(turn.turn_class, false)] +=
            static_cast<double>(replay.stretch_ns(id)) / window.typical_ns;
        categories[category_of(turn.turn_class, true)] += static_cast<double>(turn.call_ns()) / window.typical_ns;
    }
    return categories;
}

/// Fits the `shares` of the `windows` to the samples by EM. With p(c | w) the share of window w's time in category c,
/// and n(c) the number of samples in c, each round computes
///
///     explained[w] = sum over c of n(c) * shares[w] p(c | w) / (sum over v of shares[v] p(c | v))
///     shares[w]    = (explained[w] + 2 * initial shares[w]) / (number of samples + 2)
///
/// The initial shares thus act as a prior that is worth two samples.
void fit_mixture(std::span<const CategoryShares> windows, std::span<const SkippedSamples> samples,
                 std::vector<double>& shares) {
    constexpr int rounds = 10;
    constexpr double prior_samples = 2, least_likelihood = 1e-3;
    std::map<std::uint32_t, double> by_category;
    double periods = 0, count = 0;
    for (const SkippedSamples& some : samples) {
        by_category[category_of(some.turn_class, some.in_call)] += some.periods;
        periods += some.periods, count += some.samples;
    }
    std::vector<double> likelihoods;
    for (const auto& entry : by_category) {
        for (const CategoryShares& window : windows)
            likelihoods.push_back(least_likelihood + share_of(window, entry.first));
    }
    const std::vector<double> prior = shares;
    for (int round = 0; round < rounds; ++round) {
        std::vector<double> explained(shares.size());
        auto row = likelihoods.begin();
        for (const auto& entry : by_category) {
            const double scale =
                count * entry.second / periods / std::inner_product(shares.begin(), shares.end(), row, 0.0);
            for (std::size_t window = 0; window < shares.size(); ++window)
                explained[window] += scale * shares[window] * *row++;
        }
        for (std::size_t window = 0; window < shares.size(); ++window)
            shares[window] = (explained[window] + prior_samples * prior[window]) / (count + prior_samples);
    }
}

}  // namespace

StandIns::StandIns(const Replay& replay, std::span<Segment* const> windows, std::span<const SkippedSamples> samples) {
    constexpr std::size_t reach = 16;
    constexpr double distant_share = 0.002, least_share = 0.01;
    std::vector<CategoryShares> categories;
    for (const Segment* window : windows) {
        middles_ns_.push_back(std::midpoint(replay.begin_ns(window->first), replay.turns[window->end - 1].end_ns));
        if (!samples.empty()) categories.push_back(categories_of(replay, *window));
    }
    for (std::size_t next = 0; next <= windows.size(); ++next) {
        const std::size_t first = next - std::min(next, reach), end = std::min(next + reach, windows.size());
        std::vector<double> shares;
        for (std::size_t window = first; window < end; ++window) {
            const auto distance = static_cast<double>(window < next ? next - 1 - window : window - next);
            shares.push_back(distance == 0 ? (next == 0 || next == windows.size() ? 1 : 0.5)
                                           : distant_share / distance);
        }
        const std::int64_t until_ns = next < windows.size() ? middles_ns_[next] : INT64_MAX;
        const auto own = static_cast<std::size_t>(
            std::ranges::upper_bound(samples, until_ns, {}, &SkippedSamples::gap_end_ns) - samples.begin());
        if (own != 0) fit_mixture(std::span(categories).subspan(first, end - first), samples.first(own), shares);
        samples = samples.subspan(own);

        for (double& share : shares) share = share < least_share ? 0 : share;
        const double all = std::accumulate(shares.begin(), shares.end(), 0.0);
        std::vector<Share>& chosen = shares_.emplace_back();
        for (std::size_t window = first; window < end; ++window) {
            if (shares[window - first] > 0) chosen.push_back({middles_ns_[window], shares[window - first] / all});
        }
    }
}

std::span<const StandIns::Share> StandIns::at(std::int64_t time_ns) const {
    return shares_[std::ranges::lower_bound(middles_ns_, time_ns) - middles_ns_.begin()];
}

std::vector<std::pair<std::uint32_t, std::uint32_t>> pair_like_windows(const Replay& replay, const Lane& lane) {
    constexpr std::size_t reach = 3;
    std::vector<std::uint32_t> windows;
    std::vector<CategoryShares> categories;
    for (std::uint32_t at = replay.turns[lane.first].segment; at <= replay.turns[lane.end - 1].segment; ++at) {
        if (!replay.segments[at].is_window()) continue;
        windows.push_back(at);
        categories.push_back(categories_of(replay, replay.segments[at]));
    }
    std::vector<std::pair<std::uint32_t, std::uint32_t>> pairs;
    for (std::size_t own = 0; own < windows.size() && windows.size() > 1; ++own) {
        std::pair<double, std::size_t> best{-1, 0};
        for (std::size_t other = own - std::min(own, reach); other < std::min(own + reach + 1, windows.size());
             ++other) {
            double shared = 0;
            for (const auto& [category, share] : categories[own])
                shared += std::min(share, share_of(categories[other], category));
            if (other != own) best = std::max(best, {shared, other});
        }
        pairs.emplace_back(windows[own], windows[best.second]);
    }
    return pairs;
}

}  // namespace mpisample::analysis
