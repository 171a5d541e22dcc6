#include "analysis/waiting/charges.hpp"

#include <unordered_map>

#include "analysis/replay/critical_path.hpp"
#include "base/error.hpp"
#include "base/pair_table.hpp"

namespace mpisample::analysis {
namespace {

/// Stacks are rounded place by place, so that those of one place add up to its whole periods.
std::vector<Count> charged_counts(const Charges::OfSample& charge, const CodePaths& paths, model::RankReader& rank) {
    std::vector<std::pair<Count, double>> charged;
    base::PairTable stacks;
    rank.read_timeline([&](std::span<const TimedCount> samples) {
        for (const TimedCount& sample : samples) {
            const double periods = charge(sample);
            if (periods <= 0) continue;
            const std::uint32_t number = stacks.add({sample.stack, static_cast<std::uint64_t>(sample.kind)});
            if (number == charged.size()) charged.emplace_back(Count(sample), 0);
            charged[number].second += periods;
        }
    });
    std::ranges::stable_sort(charged, {}, [&](const auto& entry) { return paths.place_of(entry.first); });
    std::vector<Count> counts;
    WholePeriods whole;
    for (auto [count, periods] : charged) {
        count.weight = whole.round(periods);
        if (count.weight != 0) counts.push_back(count);
    }
    return counts;
}

}  // namespace

Charges::Charges(const ReplayedRun& run)
    : teams_(run.teams),
      paths_(run.paths),
      bins_(model::time_span(run.profile), 128),
      places_(run.times.size()),
      over_time_(run.times.size()) {
    for (const RankTimes& times : run.times) mpi_threads_.push_back(times.mpi_thread);
}

void Charges::add(std::size_t rank, Place place, double periods) {
    places_[rank][place] += periods;
}

void Charges::add_time(std::size_t rank, model::TimeSpan time, double periods) {
    over_time_[rank].resize(bins_.count);
    bins_.spread(time,
                 [&](std::size_t bin, double share) { over_time_[rank][bin] += static_cast<float>(share * periods); });
}

Charges::OfSample Charges::by_place(std::size_t index, model::RankReader& rank) const {
    const std::vector<float>& over_time = over_time_[index];
    // Every sample gets a tiny weight, so that a charge is not lost if its place has samples only at other times.
    const double floor = over_time.empty() ? 1 : std::ranges::max(over_time) * 1e-6 + 1e-12;
    const auto weight_of = [this, &over_time, floor,
                            times = RankTimes{.mpi_thread = mpi_threads_[index]}](const TimedCount& sample) {
        if (!shows_code(sample) || (sample.context.empty() && !times.is_rank_thread(sample))) return 0.0;
        double intensity = floor;
        if (!over_time.empty()) {
            bins_.spread({sample.begin_ns, sample.end_ns},
                         [&](std::size_t bin, double share) { intensity += share * over_time[bin]; });
        }
        return intensity * static_cast<double>(sample.weight);
    };
    std::unordered_map<Place, double> rates;
    for (const auto& [place, periods] : places_[index]) rates[place] = 0;
    rank.read_timeline([&](std::span<const TimedCount> samples) {
        for (const TimedCount& sample : samples) {
            if (const auto rate = rates.find(paths_->place_of(sample)); rate != rates.end())
                rate->second += weight_of(sample);
        }
    });
    WholePeriods whole;
    for (const auto& [place, periods] : places_[index]) {
        const auto charged = static_cast<double>(whole.round(periods));
        double& rate = rates[place];
        if (rate > 0) rate = charged / rate;
    }
    return [this, weight_of, rates = std::move(rates)](const TimedCount& sample) {
        const auto rate = rates.find(paths_->place_of(sample));
        return rate != rates.end() ? rate->second * weight_of(sample) : 0;
    };
}

Charges::OfRank Charges::of_rank(std::size_t index, model::RankReader& rank) const {
    if (!of_sample_ && places_[index].empty()) return {[](const TimedCount&) { return 0.0; }, {}};
    OfSample charge = [this, index](const TimedCount& sample) { return of_sample_(index, sample); };
    if (!of_sample_) charge = by_place(index, rank);
    if (!teams_->empty()) {
        charge = [passed_on = TeamBlame(*teams_, rank, charge)](const TimedCount& sample) {
            return passed_on.charge(sample);
        };
    }
    std::vector<Count> counts = charged_counts(charge, *paths_, rank);
    return {std::move(charge), std::move(counts)};
}

std::vector<std::pair<Place, double>> Charges::places_of(const Profile& profile, std::size_t index) const {
    const auto is_passed_on = [](const auto& entry) {
        return CodePaths::activity_of(entry.first) == CodePaths::Activity::waiting_for_team && entry.second >= 1;
    };
    if (!of_sample_ && std::ranges::none_of(places_[index], is_passed_on))
        return {places_[index].begin(), places_[index].end()};
    std::map<Place, double> sums;
    for (const Count& count : of_rank(index, *profile.open_rank(index)).counts)
        sums[paths_->place_of(count)] += static_cast<double>(count.weight);
    return {sums.begin(), sums.end()};
}

Charges charge_critical_path(ReplayedRun& run) {
    if (!run.has_calls()) throw base::Error(std::string("the critical path needs ") + recorded_calls_remedy);
    const Replay& replay = run.replay;
    const std::vector<CriticalTurn> path = find_critical_path(replay);
    std::vector<bool> is_on_path(run.times.size());
    for (const CriticalTurn& piece : path) is_on_path[replay.lane_of(piece.turn).rank] = true;
    run.read_class_mixes(is_on_path);

    Charges charges(run);
    std::map<std::pair<std::uint32_t, const Mix*>, double> by_mix;
    for (const auto& [id, stretch_ns, transfer_ns] : path) {
        const Turn& turn = replay.turns[id];
        const std::uint32_t rank = replay.lane_of(id).rank;
        const ClassMixes& mixes = *run.class_mixes(rank);
        by_mix[{rank, run.mix_of_stretch(id)}] += stretch_ns;
        // Samples learn their turn's class from the next sampled turn. MPI_Finalize may have none, and is then class 0.
        const Mix* const call = mixes.of_call(turn.turn_class, turn.end_ns);
        by_mix[{rank, call != nullptr || !turn.has(Turn::ends_mpi) ? call : mixes.of_call(0, turn.end_ns)}] +=
            transfer_ns;
        charges.add_time(rank, replay.extent(id, {replay.begin_ns(id), turn.end_ns}),
                         run.periods(stretch_ns + transfer_ns));
    }
    for (const auto& [key, time_ns] : by_mix) {
        if (key.second == nullptr || time_ns <= 0) continue;
        for (const auto& [place, share] : key.second->parts)
            charges.add(key.first, place, share * run.periods(time_ns));
    }
    return charges;
}

}  // namespace mpisample::analysis
