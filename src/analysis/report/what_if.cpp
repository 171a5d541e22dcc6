#include "analysis/report/what_if.hpp"

#include <set>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/spellings.hpp"

namespace mpisample::analysis {
namespace {

std::vector<bool> paths_under(const CodePaths& paths, const std::string& function) {
    std::vector<bool> inside =
        paths.under([&](const std::string& name) { return base::shown_name_matches(function, name); });
    if (std::find(inside.begin(), inside.end(), true) != inside.end()) return inside;
    throw base::Error(fmt::format(
        "no sample is in a function called '{}'. `mpisample-report callgraph` lists the names, and a glob will do.",
        function));
}

double unknown_share_of(const Replay& replay) {
    double all_ns = 0, known_ns = 0;
    for (const Turn& turn : replay.turns) {
        if (turn.has(Turn::starts_mpi | Turn::ends_mpi)) continue;
        all_ns += replay.chosen_share(turn.start_ns, turn.end_ns) * static_cast<double>(turn.call_ns());
        known_ns += turn.weight * static_cast<double>(turn.call_ns());
    }
    std::set<TurnId> estimated;
    for (const Gap& gap : replay.gaps) {
        if (gap.in_calls_ns == Gap::unknown) {
            estimated.insert(gap.turn);
        } else {
            all_ns += replay.chosen_share(replay.begin_ns(gap.turn), replay.turns[gap.turn].end_ns) *
                      static_cast<double>(gap.in_calls_ns);
        }
    }
    // Of the last gap of a running or killed rank, only its windows tell.
    for (const Portion& portion : replay.portions) all_ns += estimated.contains(portion.turn) ? portion.in_calls_ns : 0;
    return all_ns > known_ns ? 1 - known_ns / all_ns : 0;
}

}  // namespace

Forecast forecast(const Profile& profile, const MpiStacks& mpi, const WhatIf& changes) {
    if (profile.run.run_count > 1) throw base::Error("a prediction is for one run; name only one.");
    ReplayedRun run(profile, mpi, nullptr, CodePaths::Functions::all);
    if (!run.has_calls()) throw base::Error(std::string("a prediction needs ") + recorded_calls_remedy);

    Scenario scenario;
    if (changes.has_ideal_network) scenario.network = Scenario::Network::ideal;
    for (const auto& [function, factor] : changes.faster) {
        const std::vector<bool> inside = paths_under(*run.paths, function);
        scenario.left.resize(inside.size(), 1);
        for (Path path = 0; path < inside.size(); ++path) scenario.left[path] /= inside[path] ? factor : 1;
    }
    for (const std::string& function : changes.balanced) {
        const std::vector<bool> inside = paths_under(*run.paths, function);
        scenario.is_balanced.resize(inside.size());
        for (Path path = 0; path < inside.size(); ++path)
            scenario.is_balanced[path] = scenario.is_balanced[path] || inside[path];
    }
    if (!changes.faster.empty() || !changes.balanced.empty())
        run.read_class_mixes(std::vector<bool>(profile.ranks.size(), true));

    return {Predictor(run).predict(scenario), unknown_share_of(run.replay), preempted_share(run.times)};
}

}  // namespace mpisample::analysis
