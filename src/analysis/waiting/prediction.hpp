#pragma once

// What a change to the program or the network would save.

#include <vector>

#include "analysis/replay/rerun.hpp"
#include "analysis/waiting/replayed_run.hpp"

namespace mpisample::analysis {

struct Scenario {
    enum class Network : std::uint8_t { as_it_was, without_latency, ideal };

    /// For each path, the factor on its time: 0.5 if it gets twice as fast. Empty if no path changes.
    std::vector<double> left{};

    /// For each path, whether every rank would spend the mean of all ranks' time in it. Empty if none is balanced.
    std::vector<bool> is_balanced{};

    Network network = Network::as_it_was;
    bool makes_progress = false;
};

struct Prediction {
    double saves_s = 0;
    double error_s = 0;  ///< Two standard errors.
};

/// It uses only the class mixes that have already been read. Those ranks stand for the others.
class Predictor {
public:
    explicit Predictor(const ReplayedRun& run);

    /// Several threads may ask at once.
    Prediction predict(const Scenario& scenario) const;

private:
    /// The turns of one rank that have the same mix.
    struct TurnGroup {
        const Mix* mix = nullptr;
        std::uint32_t rank = 0, site = 0;
        double turns = 0, mean_stretch_ns = 0;
        double all_ns = 0;  ///< Their stretches, including those of the skipped turns that they stand for.
    };
    static constexpr std::uint32_t no_group = UINT32_MAX;

    double save_in_stretches(const std::vector<double>& saved_shares, Changes& changes) const;
    void save_in_calls(const Scenario& scenario, Changes& changes) const;
    double mean_balanced_ns(const Scenario& scenario) const;

    const ReplayedRun& run_;
    std::vector<std::uint32_t> pacemakers_;
    std::vector<TurnGroup> groups_;
    std::vector<std::uint32_t> group_of_turn_;
};

}  // namespace mpisample::analysis
