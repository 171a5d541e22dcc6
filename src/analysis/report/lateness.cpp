#include <map>
#include <set>
#include <tuple>

#include "analysis/report/spreads.hpp"
#include "analysis/report/summary.hpp"
#include "model/parallel.hpp"

namespace mpisample::analysis {
namespace {

std::vector<BlamedCode> innermost_code(const CodePaths& paths, std::span<const std::uint64_t> by_place) {
    std::map<std::tuple<std::string_view, std::string_view, bool>, std::uint64_t> sums;
    for (Place place = 0; place < by_place.size(); ++place) {
        const Path path = CodePaths::path_of(place);
        if (path == 0 || by_place[place] == 0) continue;
        sums[{paths.name(path), paths.name(paths.caller_of(path)),
              CodePaths::activity_of(place) == CodePaths::Activity::blocked}] += by_place[place];
    }
    std::vector<BlamedCode> code;
    for (const auto& [key, weight] : sums) {
        const auto [function, caller, blocked] = key;
        code.push_back({std::string(function), std::string(caller), blocked, weight});
    }
    sort_largest_first(code, &BlamedCode::weight);
    return code;
}

}  // namespace

BlameByRank blame_by_rank(const ReplayedRun& run, const Blame& blame) {
    BlameByRank blamed(run.times.size());
    model::for_each_index(blamed.size(), run.profile.selection.jobs, "blaming", [&](std::size_t index, unsigned) {
        blamed[index] = blame.charges.places_of(run.profile, index);
    });
    return blamed;
}

Lateness find_lateness(const CodePaths& paths, const BlameByRank& blamed, std::span<const Phase> phases) {
    Lateness lateness;
    std::vector<std::uint64_t> by_place(4 * paths.size());
    for (const auto& places : blamed) {
        WholePeriods whole;
        std::uint64_t& caused = lateness.caused.emplace_back();
        for (const auto& [place, periods] : places) {
            const std::uint64_t weight = whole.round(periods);
            by_place[place] += weight;
            caused += weight;
        }
        lateness.blamed += caused;
    }
    lateness.code = innermost_code(paths, by_place);

    std::set<std::size_t> stragglers;
    for (const Phase& phase : phases) stragglers.insert(phase.stragglers.begin(), phase.stragglers.end());
    lateness.stragglers.assign(stragglers.begin(), stragglers.end());
    sort_largest_first(lateness.stragglers, [&](std::size_t index) { return lateness.caused[index]; });
    return lateness;
}

}  // namespace mpisample::analysis
