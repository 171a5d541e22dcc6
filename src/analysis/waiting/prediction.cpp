// Turns a scenario into a saving for each turn, from which time_saved() computes the new run time.
//
// A mix gives a function's share of its turns only to within the noise of its samples. Used directly, those shares
// would leave each rank a different remainder, and the predicted run would wait for whichever was unluckiest. So at
// each call site a line is fitted through the mixes of all ranks: the time saved against the length of the stretch.
// Each mix is then shrunk towards the line, as in the James-Stein estimator:
//
//     saving = line(stretch) + residual * max(0, 1 - (points - 1) / chi squared, 1 - 9 variance / residual^2)
//
// So a mix keeps only as much of its residual as noise cannot explain. Turns without a mix take the line's value.
//
// To balance a function, it is taken out of every turn, and the mean of all ranks' time in it is added to the result.

#include "analysis/waiting/prediction.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "analysis/replay/critical_path.hpp"
#include "format/turn_meter.hpp"

namespace mpisample::analysis {
namespace {

/// The mean over a mix of a value that each path has, and the variance of that mean. `largest` is the range of the
/// values.
Estimate mean_over(const Mix& mix, const std::vector<double>& by_path, double largest) {
    double mean = 0, squares = 0;
    for (const auto& [place, share] : mix.parts) {
        const double value = by_path[CodePaths::path_of(place)];
        mean += share * value;
        squares += share * value * value;
    }
    // A mix in which no sample has hit a function may still hold a little of it.
    return {mean, (std::max(0.0, squares - mean * mean) + largest * largest / (mix.samples + 1)) / mix.samples};
}

/// Weighted least squares.
class LineFit {
public:
    void add(double x, const Estimate& y) {
        const double weight = 1 / y.variance;
        weights_ += weight, x_ += weight * x, y_ += weight * y.value;
        xx_ += weight * x * x, xy_ += weight * x * y.value;
        ++points_;
    }

    /// Fits the slope, with a weak prior at that of a line through the origin. The prior decides where all stretches
    /// are about equally long.
    void solve(double lowest_slope, double highest_slope) {
        const double prior_error = (highest_slope - lowest_slope) / 2, prior = 1 / (prior_error * prior_error);
        const double spread = std::max(0.0, xx_ - x_ * x_ / weights_), covariance = xy_ - x_ * y_ / weights_;
        slope_ = std::clamp((covariance + prior * y_ / x_) / (spread + prior), lowest_slope, highest_slope);
    }

    double at(double x) const { return (y_ + slope_ * (x * weights_ - x_)) / weights_; }

    /// Call it for each point, after solve(). A point adds at most 9 (three standard errors) to chi squared, so that
    /// one outlier does not make all residuals look real.
    void add_residual(double x, const Estimate& y) {
        chi_squared_ += std::min(9.0, std::pow(y.value - at(x), 2) / y.variance);
    }

    /// A point's residual after shrinking. Beyond three standard errors the factor rises towards 1, as in Breiman's
    /// non-negative garrote, so that a mix which clearly runs other code keeps its own figure.
    double shrunk_residual(double x, const Estimate& y) const {
        const double residual = y.value - at(x);
        const double kept_share = chi_squared_ > 0 ? std::max(0.0, 1 - (points_ - 1) / chi_squared_) : 0;
        return residual == 0 ? 0 : residual * std::max(kept_share, 1 - 9 * y.variance / (residual * residual));
    }

private:
    double weights_ = 0, x_ = 0, y_ = 0, xx_ = 0, xy_ = 0, points_ = 0;
    double slope_ = 0, chi_squared_ = 0;
};

}  // namespace

Predictor::Predictor(const ReplayedRun& run)
    : run_(run), pacemakers_(find_pacemakers(run.replay)), group_of_turn_(run.replay.turns.size(), no_group) {
    const Replay& replay = run.replay;
    for (const Lane& lane : replay.lanes) {
        std::unordered_map<const Mix*, std::uint32_t> numbers;
        for (TurnId id = lane.first + 1; run.class_mixes(lane.rank) != nullptr && id < lane.end; ++id) {
            const Turn& turn = replay.turns[id];
            const auto stretch_ns = static_cast<double>(replay.stretch_ns(id));
            if (turn.has(Turn::gap) || stretch_ns <= 0) continue;
            const Mix* const mix = run.mix_of_stretch(id);
            if (mix == nullptr) continue;
            const auto [number, is_new] = numbers.try_emplace(mix, groups_.size());
            if (is_new) groups_.push_back({mix, lane.rank, format::mpi::site_of_class(turn.turn_class)});
            TurnGroup& group = groups_[group_of_turn_[id] = number->second];
            group.mean_stretch_ns += (stretch_ns - group.mean_stretch_ns) / ++group.turns;
            group.all_ns += turn.weight * stretch_ns;
        }
    }
}

/// Sets the saving in each turn's stretch, given the share that is saved of each path. Returns the sampling variance of
/// the total saving of the rank that saves most.
double Predictor::save_in_stretches(const std::vector<double>& saved_shares, Changes& changes) const {
    const auto [lowest, highest] = std::ranges::minmax(saved_shares);
    const double least = std::min(0.0, lowest), most = std::max(0.0, highest);
    if (least == most) return 0;
    std::unordered_map<std::uint32_t, LineFit> lines;
    std::vector<Estimate> savings, of_ranks(run_.times.size());
    savings.reserve(groups_.size());
    for (const TurnGroup& group : groups_) {
        const auto [share, variance] = mean_over(*group.mix, saved_shares, most - least);
        savings.push_back({share * group.mean_stretch_ns, variance * group.mean_stretch_ns * group.mean_stretch_ns});
        lines[group.site].add(group.mean_stretch_ns, savings.back());
        const double all_ns = group.all_ns;
        of_ranks[group.rank].value += std::abs(share) * all_ns;
        if (share != 0) of_ranks[group.rank].variance += variance * all_ns * all_ns;
    }
    for (auto& [site, line] : lines) line.solve(least, most);
    for (std::size_t group = 0; group < groups_.size(); ++group)
        lines[groups_[group].site].add_residual(groups_[group].mean_stretch_ns, savings[group]);
    for (std::size_t group = 0; group < groups_.size(); ++group)
        savings[group].value =
            lines[groups_[group].site].shrunk_residual(groups_[group].mean_stretch_ns, savings[group]);

    const Replay& replay = run_.replay;
    for (const Lane& lane : replay.lanes) {
        for (TurnId id = lane.first + 1; id < lane.end; ++id) {
            const auto line = lines.find(format::mpi::site_of_class(replay.turns[id].turn_class));
            if (line == lines.end() || replay.turns[id].has(Turn::gap)) continue;
            const auto stretch_ns = static_cast<double>(replay.stretch_ns(id));
            const double residual = group_of_turn_[id] != no_group ? savings[group_of_turn_[id]].value : 0;
            changes.turns[id].stretch_ns = static_cast<float>(
                std::clamp(line->second.at(stretch_ns) + residual, least * stretch_ns, most * stretch_ns));
        }
    }
    return std::ranges::max(of_ranks, {}, &Estimate::value).variance;
}

void Predictor::save_in_calls(const Scenario& scenario, Changes& changes) const {
    const Replay& replay = run_.replay;
    std::unordered_map<std::uint32_t, double> left_by_site;
    for (const Lane& lane : replay.lanes) {
        const ClassMixes* const mixes = scenario.left.empty() ? nullptr : run_.class_mixes(lane.rank);
        left_by_site.clear();
        for (TurnId id = lane.first + 1; id < lane.end; ++id) {
            const Turn& turn = replay.turns[id];
            const bool is_free = (scenario.network == Scenario::Network::ideal && turn.uses_network()) ||
                                 (scenario.network == Scenario::Network::without_latency && turn.is_bound_by_latency());
            double left = is_free ? 0 : 1;
            if (mixes != nullptr && !is_free && turn.call_ns() > 0) {
                const auto [known, is_new] = left_by_site.try_emplace(format::mpi::site_of_class(turn.turn_class), 1);
                const Mix* const mix = is_new ? mixes->of_call(turn.turn_class, turn.end_ns) : nullptr;
                if (mix != nullptr) known->second = mean_over(*mix, scenario.left, 0).value;
                left = known->second;
            }
            changes.turns[id].transfer_ns = static_cast<float>((1 - left) * static_cast<double>(turn.transfer_ns()));
        }
    }
}

/// The mean over ranks of the time in the balanced paths. It is estimated from the same mixes as the saving from which
/// it is subtracted, so that their errors mostly cancel.
double Predictor::mean_balanced_ns(const Scenario& scenario) const {
    if (scenario.is_balanced.empty()) return 0;
    std::vector<double> shares(run_.paths->size());
    for (Path path = 0; path < shares.size(); ++path) {
        if (scenario.is_balanced[path]) shares[path] = scenario.left.empty() ? 1 : scenario.left[path];
    }
    Changes balanced{std::vector<Saving>(run_.replay.turns.size())};
    save_in_stretches(shares, balanced);
    return work_saved_ns(run_.replay, balanced) / static_cast<double>(run_.times.size());
}

Prediction Predictor::predict(const Scenario& scenario) const {
    std::vector<double> saved_shares(run_.paths->size());
    for (Path path = 0; path < saved_shares.size(); ++path) {
        if (!scenario.left.empty()) saved_shares[path] = 1 - scenario.left[path];
        if (!scenario.is_balanced.empty() && scenario.is_balanced[path]) saved_shares[path] = 1;
    }
    Changes changes{std::vector<Saving>(run_.replay.turns.size()), scenario.makes_progress};
    const double sampling_variance = save_in_stretches(saved_shares, changes);
    save_in_calls(scenario, changes);
    const auto [saved_ns, variance] = time_saved(run_.replay, pacemakers_, changes);
    const double gain_ns = saved_ns - mean_balanced_ns(scenario);
    // The error that the other two variances miss, such as one rank's noise in a chain of others. The factors are
    // calibrated against the tests' simulator.
    const double model_variance = std::pow(0.03 * saved_ns, 2) + std::pow(0.07 * gain_ns, 2);
    return {gain_ns * 1e-9, 2e-9 * std::sqrt(variance + sampling_variance + model_variance)};
}

}  // namespace mpisample::analysis
