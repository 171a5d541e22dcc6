#include "model/chosen_samples.hpp"

#include <algorithm>

#include "model/timeline_gaps.hpp"

namespace mpisample::model {
namespace {

/// Holds any weight times any period.
using Wide = __int128_t;

/// Turns weights of one period into weights of another. It carries each remainder on to the next weight, so the
/// total is right and rare stacks are not all rounded the same way.
class Rescaler {
public:
    Rescaler(std::uint64_t from, std::uint64_t to) : from_(from), to_(to), remainder_(to / 2) {}

    std::uint64_t operator()(std::uint64_t weight) {
        if (from_ == to_) return weight;
        const Wide amount = Wide{weight} * from_ + remainder_;
        remainder_ = static_cast<std::uint64_t>(amount % to_);
        return static_cast<std::uint64_t>(amount / to_);
    }

private:
    std::uint64_t from_, to_, remainder_;
};

}  // namespace

ChosenSamples::ChosenSamples(const RunFile& file, base::Bytes bytes, const Run& run, const Selection& selection)
    : selection_(selection),
      run_period_(run.header.period),
      start_ns_(file.start_ns),
      reader_(bytes.empty() ? format::Reader(file.path, file.size) : format::Reader(bytes)),
      contents_(reader_.contents()),
      chosen_regions_{selection.region.empty()} {
    for (const format::Region& region : std::span(contents_.regions).subspan(1)) {
        chosen_regions_.push_back(chosen_regions_[region.parent] != 0 || region.name == selection.region);
    }
    for (const format::Thread& thread : contents_.threads) {
        const bool is_own =
            !file.worker || file.worker->pids.contains(thread.pid) || file.worker->guests.contains(thread.pid);
        chosen_threads_.push_back(is_own && selection.takes(thread));
    }
    if (!selection.metric.empty()) choose_counter(selection.metric);
}

void ChosenSamples::choose_counter(std::string_view name) {
    metric_ = 1;
    while (metric_ < contents_.metrics.size() && contents_.metrics[metric_].name != name) ++metric_;
    period_ = run_period_ = 1;
    is_time_ = false;
}

void ChosenSamples::read_counter(std::string_view name, const std::vector<bool>& principal,
                                 const std::function<void(std::span<Count>)>& visit) {
    with_counter(name, [&] { read_counts(principal, visit); });
}

void ChosenSamples::with_counter(std::string_view name, const std::function<void()>& read) {
    const std::tuple chosen(metric_, period_, run_period_, is_time_);
    choose_counter(name);
    read();
    std::tie(metric_, period_, run_period_, is_time_) = chosen;
}

template <typename Entry>
bool ChosenSamples::is_chosen(const Entry& entry) const {
    return entry.metric == metric_ && chosen_regions_[entry.region] != 0 && chosen_threads_[entry.thread] != 0;
}

/// Fills `count` in place. Returning a Count and copying it costs a sixth of the time of a pass.
template <typename Entry>
void ChosenSamples::describe(const Entry& entry, const std::vector<bool>& principal, Count& count) const {
    const format::Thread& thread = contents_.threads[entry.thread];
    count.stack = entry.stack;
    count.thread = entry.thread;
    count.kind = entry.kind;
    count.main_thread = thread.number == 0;
    count.principal = principal[entry.thread];
    count.weight = entry.weight;
}

/// Clips a sample to --from and --to. Each of its periods counts where it ends, so adjacent time ranges add up to the
/// whole. False if nothing is left.
bool ChosenSamples::clip_to_range(TimedCount& count) const {
    const std::int64_t from = selection_.from_ns, to = selection_.to_ns;
    if (!is_time_) return selection_.contains(count.end_ns);

    const auto periods_ending_from = [&, end = Wide{count.end_ns}, all = count.weight](std::int64_t moment) {
        return end < moment ? 0 : static_cast<std::uint64_t>(std::min<Wide>((end - moment) / period_ + 1, all));
    };
    // The run's clock starts at 0, but rounding can put a period a little before.
    count.weight = (from <= 0 ? count.weight : periods_ending_from(from)) - periods_ending_from(to);
    count.begin_ns = selection_.clamp(count.begin_ns);
    count.end_ns = selection_.clamp(count.end_ns);
    return count.weight != 0;
}

void ChosenSamples::read_counts(const std::vector<bool>& principal,
                                const std::function<void(std::span<Count>)>& visit) {
    std::vector<Count> batch;
    if (selection_.has_time_range()) {
        return read_timeline(principal, [&](std::span<TimedCount> samples) {
            batch.assign(samples.begin(), samples.end());
            visit(batch);
        });
    }
    Rescaler rescale(period_, run_period_);
    reader_.read_counts([&](std::span<const format::Count> counts) {
        batch.resize(counts.size());
        auto next = batch.begin();
        for (const format::Count& count : counts) {
            if (!is_chosen(count)) continue;
            describe(count, principal, *next);
            (next++)->weight = rescale(count.weight);
        }
        visit({batch.begin(), next});
    });
}

void ChosenSamples::read_timeline(const std::vector<bool>& principal,
                                  const std::function<void(std::span<TimedCount>)>& visit) {
    constexpr std::uint64_t longest_ns = std::uint64_t{1} << 60;
    const std::uint64_t period_ns = is_time_ ? period_ : 0;
    const std::uint64_t heaviest = longest_ns / period_;
    Rescaler rescale(period_, run_period_);
    std::vector<TimelineGaps> gaps(contents_.threads.size(), TimelineGaps(static_cast<std::int64_t>(period_ns)));
    const bool has_lumps = contents_.header.format_version == 1;
    std::vector<TimedCount> batch;
    const auto fit = [&](TimedCount& count) {
        const bool inside = selection_.contains(count.begin_ns) && selection_.contains(count.end_ns);
        if (!inside && !clip_to_range(count)) return false;
        count.weight = rescale(count.weight);
        return true;
    };
    reader_.read_timeline([&](std::span<const format::Sample> samples) {
        batch.resize(samples.size());
        auto next = batch.begin();
        for (const format::Sample& sample : samples) {
            if (sample.metric != metric_) continue;
            describe(sample, principal, *next);
            next->context = sample.context == 0 ? format::Context() : reader_.context(sample.context);
            next->end_ns = start_ns_ + sample.time_ns;
            next->begin_ns = next->end_ns - static_cast<std::int64_t>(std::min(sample.weight, heaviest) * period_ns);
            TimelineGaps& own_gaps = gaps[sample.thread];
            if (has_lumps && sample.kind == SampleKind::preempted) {
                TimedCount lump = *next;
                while (auto piece = own_gaps.take_piece(lump)) {
                    if (!is_chosen(sample) || !fit(*piece)) continue;
                    const auto used = next - batch.begin();
                    batch.emplace_back();
                    next = batch.begin() + used;
                    *next++ = *piece;
                }
                if (lump.weight == 0) continue;
                *next = lump;
            }
            if (has_lumps) own_gaps.cover(*next);
            if (is_chosen(sample) && fit(*next)) ++next;
        }
        visit({batch.begin(), next});
    });
}

}  // namespace mpisample::model
