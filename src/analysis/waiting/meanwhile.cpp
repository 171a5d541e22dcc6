// The fallback for blame in a run without recorded calls, where nothing says whom a rank waits for. The run is cut into
// bins of about one sampling period, and each bin's waiting is shared among the ranks that work during it:
//
//     charge for a period of work = waiting of all ranks / max(work of all ranks, length of the bin)
//
// This shows what ran meanwhile, which need not be the cause. Time in MPI_Finalize counts as waiting only while some
// rank still works.

#include "analysis/waiting/blame.hpp"
#include "model/parallel.hpp"

namespace mpisample::analysis {
namespace {

enum class Doing : std::uint8_t { unknown, working, waiting, finalizing };

struct Moment {
    float working = 0, waiting = 0, finalizing = 0;
};

/// All that is needed to compute a sample's charge.
struct Meanwhile {
    Meanwhile(const ReplayedRun& run, std::int64_t most_bins)
        : bins(model::time_span(run.profile), most_bins),
          doings(run.mpi.size()),
          finished_ns(run.times.size(), INT64_MAX) {
        for (const RankTimes& times : run.times) followed.push_back({.mpi_thread = times.mpi_thread});
        for (StackId stack = 0; stack < doings.size(); ++stack) {
            for (std::size_t kind = 0; kind < sample_kind_count; ++kind)
                doings[stack][kind] = doing_in(run.mpi, {.stack = stack, .kind = static_cast<SampleKind>(kind)});
        }
    }

    static Doing doing_in(const MpiStacks& mpi, const Count& count) {
        const State state = mpi.state(count);
        if (state == State::mpi_wait) return Doing::waiting;
        if (is_in_finalize(mpi, count.stack)) return Doing::finalizing;
        // Unknown time may itself be waiting.
        return state == State::unknown || mpi.role(count.stack) == CallRole::shut_down ? Doing::unknown
                                                                                       : Doing::working;
    }

    /// Nobody waits for what a rank does after its last MPI_Finalize.
    Doing doing(std::size_t rank, const TimedCount& sample) const {
        if (!followed[rank].is_rank_thread(sample)) return Doing::unknown;
        const Doing found = doings[sample.stack][static_cast<std::size_t>(sample.kind)];
        return found == Doing::working && sample.end_ns > finished_ns[rank] ? Doing::unknown : found;
    }

    TimeBins bins;
    std::vector<std::array<Doing, sample_kind_count>> doings;  ///< By stack and kind.
    std::vector<RankTimes> followed;
    std::vector<std::int64_t> finished_ns;
    std::vector<float> rates;  ///< By bin: the charge for a period of work.
};

void add_moments(std::size_t index, model::RankReader& rank, Meanwhile& meanwhile, std::vector<Moment>& moments) {
    const auto add = [&](const TimedCount& sample, float Moment::*part) {
        meanwhile.bins.spread({sample.begin_ns, sample.end_ns}, [&](std::size_t bin, double share) {
            moments[bin].*part += static_cast<float>(share * static_cast<double>(sample.weight));
        });
    };
    // Work after MPI_Finalize counts only if another MPI program follows.
    std::vector<TimedCount> after_finalize;
    std::int64_t finished_ns = INT64_MAX;
    rank.read_timeline([&](std::span<const TimedCount> samples) {
        for (const TimedCount& sample : samples) {
            const Doing doing = meanwhile.doing(index, sample);
            if (doing == Doing::working && sample.end_ns > finished_ns) {
                after_finalize.push_back(sample);
            } else if (doing == Doing::working) {
                add(sample, &Moment::working);
            } else if (doing != Doing::unknown) {
                add(sample, doing == Doing::waiting ? &Moment::waiting : &Moment::finalizing);
                for (const TimedCount& earlier : std::exchange(after_finalize, {})) add(earlier, &Moment::working);
                finished_ns = doing == Doing::finalizing ? sample.end_ns : INT64_MAX;
            }
        }
    });
    meanwhile.finished_ns[index] = finished_ns;
}

}  // namespace

void blame_what_ran_meanwhile(const ReplayedRun& run, Blame& blame) {
    const model::TimeSpan span = model::time_span(run.profile);
    const auto periods = static_cast<std::int64_t>(run.periods(static_cast<double>(span.to_ns - span.from_ns)));
    const auto meanwhile = std::make_shared<Meanwhile>(run, std::clamp<std::int64_t>(periods, 1, 1 << 19));
    std::vector<std::vector<Moment>> moments(model::worker_count(run.profile.selection.jobs));
    run.profile.for_each_rank("comparing ranks", [&](std::size_t index, model::RankReader& rank, unsigned worker) {
        moments[worker].resize(meanwhile->bins.count);
        add_moments(index, rank, *meanwhile, moments[worker]);
    });
    for (std::size_t bin = 0; bin < meanwhile->bins.count; ++bin) {
        Moment all;
        for (const std::vector<Moment>& own : moments) {
            if (own.empty()) continue;
            all = {all.working + own[bin].working, all.waiting + own[bin].waiting,
                   all.finalizing + own[bin].finalizing};
        }
        // If the work of all ranks fills only a part of the bin, only that part of the waiting is charged.
        const float length = static_cast<float>(run.periods(static_cast<double>(meanwhile->bins.length_ns)));
        const float rate = (all.waiting + all.finalizing) / std::max(all.working, length);
        meanwhile->rates.push_back(rate);
        const float uncovered = std::max(0.0F, 1 - all.working / length);
        blame.unexplained += uncovered * all.waiting;
        blame.waiting += all.waiting + (1 - uncovered) * all.finalizing;
    }
    blame.charges.charge_samples([meanwhile](std::size_t rank, const TimedCount& sample) {
        double rate = 0;
        if (meanwhile->doing(rank, sample) != Doing::working) return rate;
        meanwhile->bins.spread({sample.begin_ns, sample.end_ns},
                               [&](std::size_t bin, double share) { rate += share * meanwhile->rates[bin]; });
        return rate * static_cast<double>(sample.weight);
    });
}

}  // namespace mpisample::analysis
