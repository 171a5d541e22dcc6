#include "analysis/mpi_state/mechanisms.hpp"

#include <map>
#include <optional>

#include "analysis/report/spreads.hpp"

namespace mpisample::analysis {

/// The innermost frames decide, as one algorithm falls back on another and one transport builds on another.
Mechanisms find_mechanisms(const Profile& profile, const MpiStacks& mpi) {
    std::vector<std::optional<std::pair<Algorithm, std::string_view>>> of_frame(profile.frames.size());
    std::map<std::pair<std::string, std::string>, std::uint64_t> algorithms;
    std::map<std::string_view, TransportCost> transports;
    TransportCost unnamed{
        profile.spans_hosts()
            ? "not known: no sampled function of this MPI names one"
            : "shared memory? No function names one, but all ranks have one host and no socket was seen"};
    for (const Count& count : profile.counts) {
        const State state = mpi.state(count);
        if (!is_mpi(state) || !communicates(mpi.role(count.stack))) continue;
        const Algorithm* algorithm = nullptr;
        std::string_view transport;
        for (StackId stack = count.stack; mpi.in_mpi(stack); stack = profile.stacks[stack].caller) {
            const FrameId frame = profile.stacks[stack].frame;
            auto& shown = of_frame[frame];
            if (!shown) shown.emplace(algorithm_of(profile.frames[frame]), transport_of(profile.frames[frame]));
            if (algorithm == nullptr && !shown->first.name.empty()) algorithm = &shown->first;
            if (transport.empty()) transport = shown->second;
        }
        const std::string& call = mpi.call(count.stack);
        if (algorithm != nullptr) algorithms[{call, algorithm->name_within(call)}] += count.weight;
        if (transport.empty() && !moves_data(mpi.plain_name(mpi.call_number(count.stack)))) continue;
        TransportCost& cost = transport.empty() ? unnamed : transports[transport];
        if (state == State::mpi_transfer) cost.moving += count.weight;
        if (state == State::mpi_wait) cost.polling += count.weight;
    }
    Mechanisms found;
    for (const auto& [names, weight] : algorithms) found.algorithms.push_back({names.first, names.second, weight});
    for (const auto& [name, cost] : transports) {
        found.transports.push_back({std::string(name), cost.moving, cost.polling});
    }
    if (transports.empty() && profile.ranks.size() > 1 && unnamed.moving + unnamed.polling != 0)
        found.transports.push_back(unnamed);
    sort_largest_first(found.algorithms, &AlgorithmCost::weight);
    sort_largest_first(found.transports, [](const auto& cost) { return std::pair(cost.moving, cost.polling); });
    return found;
}

}  // namespace mpisample::analysis
