#include "analysis/hang/freshness.hpp"

#include <algorithm>

namespace mpisample::analysis {

Freshness find_freshness(const model::Profile& profile) {
    // A file that has only just begun does not state its delay yet, so the longest holds for all.
    std::int64_t delay_ns = 0, newest_ns = 0;
    for (const model::Rank& rank : profile.ranks) {
        delay_ns = std::max(delay_ns, rank.delivery_delay_ns);
        newest_ns = std::max(newest_ns, rank.end_ns);
    }

    Freshness freshness{std::nullopt, std::vector<bool>(profile.ranks.size())};
    for (std::size_t index = 0; delay_ns != 0 && index < profile.ranks.size(); ++index) {
        const model::Rank& rank = profile.ranks[index];
        if (rank.ending || rank.end_ns >= profile.selection.to_ns) continue;
        freshness.is_overdue[index] = newest_ns - rank.end_ns > delay_ns;
        if (!freshness.is_overdue[index]) freshness.as_of_ns = std::min(freshness.cutoff_ns(), rank.end_ns);
    }
    return freshness;
}

}  // namespace mpisample::analysis
