#include "analysis/waiting/mixes.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/pair_table.hpp"

namespace mpisample::analysis {
namespace {

struct Tally {
    double periods = 0, samples = 0;
};
using Tallies = std::map<Place, Tally>;

Tally total_of(const Tallies& tallies) {
    Tally total;
    for (const auto& [place, tally] : tallies) total = {total.periods + tally.periods, total.samples + tally.samples};
    return total;
}

Mix mix_from(const Tallies& tallies) {
    const Tally total = total_of(tallies);
    Mix mix{{}, total.periods, total.samples};
    mix.parts.reserve(tallies.size());
    for (const auto& [place, tally] : tallies)
        mix.parts.push_back({place, static_cast<float>(tally.periods / total.periods)});
    return mix;
}

Tallies tallies_of(const Mix& mix) {
    Tallies tallies;
    for (const auto& [place, share] : mix.parts) tallies[place] = {share * mix.periods, share * mix.samples};
    return tallies;
}

void add_tallies(const Tallies& more, Tallies& all) {
    for (const auto& [place, tally] : more)
        all[place] = {all[place].periods + tally.periods, all[place].samples + tally.samples};
}

/// A two-proportion z-test for each place. With p the place's pooled share, and n1 and n2 the numbers of samples, the
/// two differ if
///
///     |p1 - p2| > 4 sqrt(p (1 - p) (1 / n1 + 1 / n2))
///
/// and if the difference also amounts to 4 samples of the smaller set, below which the normal approximation is poor.
bool differ(const Tallies& one, const Tallies& other) {
    const Tally a = total_of(one), b = total_of(other);
    const auto stands_out = [&](const Tallies::value_type& entry) {
        const auto periods_in = [&](const Tallies& tallies) {
            const auto found = tallies.find(entry.first);
            return found != tallies.end() ? found->second.periods : 0;
        };
        const double in_a = periods_in(one), in_b = periods_in(other), pooled = (in_a + in_b) / (a.periods + b.periods);
        const double difference = in_a / a.periods - in_b / b.periods, fewest = std::min(a.samples, b.samples);
        return std::abs(difference) * fewest >= 4 &&
               difference * difference > 16 * pooled * (1 - pooled) * (1 / a.samples + 1 / b.samples);
    };
    return std::ranges::any_of(one, stands_out) || std::ranges::any_of(other, stands_out);
}

std::uint64_t call_key(std::uint32_t turn_class) {
    return base::join_halves(1, format::mpi::site_of_class(turn_class));
}

}  // namespace

double Mix::share_at(Place place) const {
    const auto part = std::ranges::lower_bound(parts, place, {}, &Part::place);
    return part != parts.end() && part->place == place ? part->share : 0;
}

bool differ(const Mix& one, const Mix& other) {
    return differ(tallies_of(one), tallies_of(other));
}

Work work_of(const CodePaths& paths, const MpiStacks& mpi, std::span<const Count> counts, const RankTimes& times) {
    Tallies own, lasted, helpers;
    double seen = 0, lost = 0;
    for (const Count& count : counts) {
        if (times.is_rank_thread(count))
            (count.kind == SampleKind::lost ? lost : seen) += static_cast<double>(count.weight);
        if (count.kind == SampleKind::lost || count.weight == 0) continue;
        // MPI's code of which nothing is known may well be waiting.
        if (mpi.state(count) == State::mpi_other && mpi.call(count.stack) == unnamed_call) continue;
        if (mpi.state(count) == State::mpi_wait || !communicates(mpi.role(count.stack))) continue;
        const auto add_to = [&](Tallies& tallies, Place place) {
            Tally& tally = tallies[place];
            tally.samples = tally.periods += static_cast<double>(count.weight);
        };
        if (!times.is_rank_thread(count)) {
            if (count.kind == SampleKind::running) add_to(helpers, paths.place_of(count));
        } else if (count.principal) {
            add_to(lasted, paths.place_of(count));
            if (shows_code(count)) add_to(own, paths.place_of(count));
        }
    }
    Work work{mix_from(own), mix_from(lasted), mix_from(helpers)};
    if (seen > 0) work.lasted.periods *= 1 + lost / seen;
    return work;
}

ClassMixes::ClassMixes(const SampledTurns& sampled, model::TimeSpan span) {
    constexpr std::int64_t bins = 64;
    const std::int64_t bin_ns = (span.to_ns - span.from_ns) / bins + 1;
    base::PairTable cells;
    std::vector<Tally> in_cells;
    for (const SampledTurns::Sample& sample : sampled.samples()) {
        const SampledTurns::Facts& turn = sampled.turn_of(sample);
        const auto bin =
            static_cast<std::uint32_t>(std::clamp<std::int64_t>((turn.end_ns - span.from_ns) / bin_ns, 0, bins));
        const std::uint32_t cell = cells.add(
            {sample.in_call ? call_key(turn.turn_class) : turn.turn_class, base::join_halves(bin, sample.place)});
        in_cells.resize(cells.size());
        in_cells[cell] = {in_cells[cell].periods + static_cast<double>(sample.weight),
                          in_cells[cell].samples + sample.observations()};
    }
    std::map<std::pair<std::uint64_t, std::uint32_t>, Tallies> by_bin;
    for (std::uint32_t cell = 0; cell < cells.size(); ++cell)
        by_bin[{cells[cell].first, base::high_half(cells[cell].second)}][base::low_half(cells[cell].second)] =
            in_cells[cell];

    Tallies so_far;
    std::uint32_t last_bin = 0;
    for (const auto& [when, tallies] : by_bin) {
        const auto [key, bin] = when;
        const bool is_new_key = epochs_.empty() || epochs_.back().key != key;
        if (is_new_key || differ(so_far, tallies)) {
            if (!epochs_.empty()) epochs_.back().mix = mix_from(std::exchange(so_far, {}));
            epochs_.push_back({key, is_new_key ? INT64_MIN : span.from_ns + (last_bin + 1 + bin) * bin_ns / 2, {}});
        }
        last_bin = bin;
        add_tallies(tallies, so_far);
    }
    if (!epochs_.empty()) epochs_.back().mix = mix_from(so_far);
}

const Mix* ClassMixes::find(std::uint64_t key, std::int64_t time_ns) const {
    const auto later = std::ranges::upper_bound(epochs_, std::pair(key, time_ns), {},
                                                [](const Epoch& epoch) { return std::pair(epoch.key, epoch.from_ns); });
    if (later == epochs_.begin() || later[-1].key != key) return nullptr;
    return later[-1].pooled ? later[-1].pooled.get() : &later[-1].mix;
}

void ClassMixes::pool(std::span<const std::unique_ptr<ClassMixes>> ranks) {
    constexpr double few_samples = 200;
    std::map<std::uint64_t, std::vector<Epoch*>> by_key;
    for (const std::unique_ptr<ClassMixes>& rank : ranks) {
        if (!rank) continue;
        for (Epoch& epoch : rank->epochs_) {
            if (epoch.mix.samples < few_samples) by_key[epoch.key].push_back(&epoch);
        }
    }
    for (auto& [key, epochs] : by_key) {
        const auto tallies_of_all = [&own = epochs] {
            Tallies all;
            for (const Epoch* epoch : own) add_tallies(tallies_of(epoch->mix), all);
            return all;
        };
        const Tallies all = tallies_of_all();
        std::erase_if(epochs, [&](const Epoch* epoch) { return differ(tallies_of(epoch->mix), all); });
        if (epochs.size() < 2) continue;
        const auto pooled = std::make_shared<const Mix>(mix_from(tallies_of_all()));
        for (Epoch* epoch : epochs) epoch->pooled = pooled;
    }
}

const Mix* ClassMixes::of_stretch(std::uint32_t turn_class, std::int64_t end_ns, std::uint32_t reach) const {
    for (std::uint32_t distance = 0; distance <= reach; ++distance) {
        for (const std::uint32_t near : {turn_class - distance, turn_class + distance}) {
            if (format::mpi::site_of_class(near) != format::mpi::site_of_class(turn_class)) continue;
            if (const Mix* const mix = find(near, end_ns)) return mix;
        }
    }
    return nullptr;
}

const Mix* ClassMixes::of_call(std::uint32_t turn_class, std::int64_t end_ns) const {
    return find(call_key(turn_class), end_ns);
}

}  // namespace mpisample::analysis
