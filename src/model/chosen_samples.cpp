#include "model/chosen_samples.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "model/timeline_gaps.hpp"
#include "runtimes/libraries.hpp"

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

/// Judged by the libraries' names, since nothing has been symbolized yet.
std::vector<std::uint8_t> stacks_through_libmpi(const format::Contents& contents) {
    std::vector<std::uint8_t> is_mpi;
    for (const format::Module& module : contents.modules) {
        const std::string_view name = base::base_name(module.path);
        is_mpi.push_back(module.kind == format::ModuleKind::file &&
                         runtimes::library_kind(name) == runtimes::LibraryKind::mpi);
    }
    std::vector<std::uint8_t> inside;
    for (const format::StackNode& node : contents.stacks) {
        inside.push_back(!node.is_root() && (inside[node.caller] != 0 || is_mpi[node.module] != 0));
    }
    return inside;
}

}  // namespace

ChosenSamples::ChosenSamples(const RunFile& file, std::string_view bytes, const Run& run, const Selection& selection)
    : selection_(selection),
      run_period_(run.header.period),
      start_ns_(file.start_ns),
      reader_(bytes.empty()
                  ? format::Reader(file.path, file.size)
                  : format::Reader(base::Bytes(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()))),
      contents_(reader_.contents()),
      chosen_regions_{selection.region.empty()} {
    for (const format::Region& region : std::span(contents_.regions).subspan(1)) {
        chosen_regions_.push_back(chosen_regions_[region.parent] != 0 || region.name == selection.region);
    }
    if (!selection.metric.empty()) choose_counter(selection.metric);
}

void ChosenSamples::choose_counter(std::string_view name) {
    metric_ = 1;
    while (metric_ < contents_.metrics.size() && contents_.metrics[metric_].name != name) ++metric_;
    period_ = run_period_ = 1;
    is_time_ = false;
}

void ChosenSamples::read_counter(std::string_view name, std::uint32_t principal_pid,
                                 const std::function<void(std::span<Count>)>& visit) {
    const std::tuple chosen(metric_, period_, run_period_, is_time_);
    choose_counter(name);
    read_counts(principal_pid, visit);
    std::tie(metric_, period_, run_period_, is_time_) = chosen;
}

std::uint32_t ChosenSamples::find_principal_pid() {
    const std::vector<format::Thread>& threads = contents_.threads;
    if (threads.empty()) return contents_.header.pid;
    const std::uint32_t first_pid = threads.front().pid;
    if (std::all_of(threads.begin(), threads.end(), [&](const auto& thread) { return thread.pid == first_pid; })) {
        return first_pid;
    }

    struct Claim {
        std::uint64_t in_mpi = 0, on_cpu = 0;
        bool operator<(const Claim& other) const {
            return std::pair(in_mpi, on_cpu) < std::pair(other.in_mpi, other.on_cpu);
        }
    };
    const std::vector<std::uint8_t> in_mpi = stacks_through_libmpi(contents_);
    std::map<std::uint32_t, Claim> claims{{first_pid, {}}};
    reader_.read_counts([&](std::span<const format::Count> counts) {
        for (const format::Count& count : counts) {
            if (count.metric != format::sampled_event) continue;
            Claim& claim = claims[threads[count.thread].pid];
            if (in_mpi[count.stack] != 0) claim.in_mpi += count.weight;
            if (!is_off_cpu(count.kind)) claim.on_cpu += count.weight;
        }
    });
    return std::max_element(claims.begin(), claims.end(), [](auto& a, auto& b) { return a.second < b.second; })->first;
}

std::pair<std::int64_t, std::int64_t> ChosenSamples::life_of(std::uint32_t pid) const {
    std::int64_t begin = contents_.last_time_ns, end = 0;
    for (std::size_t id = 0; id < contents_.threads.size(); ++id) {
        if (contents_.threads[id].pid != pid) continue;
        begin = std::min(begin, contents_.threads[id].start_ns);
        end = std::max(end, contents_.thread_ends_ns[id].value_or(contents_.last_time_ns));
    }
    return {start_ns_ + begin, start_ns_ + std::max(begin, end)};
}

template <typename Entry>
bool ChosenSamples::is_chosen(const Entry& entry) const {
    return entry.metric == metric_ && chosen_regions_[entry.region] != 0 &&
           selection_.takes(contents_.threads[entry.thread]);
}

/// Fills a count where it lies. Building one aside and copying it took a sixth of the time of a pass.
template <typename Entry>
void ChosenSamples::describe(const Entry& entry, std::uint32_t principal_pid, Count& count) const {
    const format::Thread& thread = contents_.threads[entry.thread];
    count.stack = entry.stack;
    count.thread = entry.thread;
    count.kind = entry.kind;
    count.main_thread = thread.number == 0;
    count.principal = thread.pid == principal_pid;
    count.weight = entry.weight;
}

/// Keeps the periods that end inside the window, so windows that touch add up to the whole.
bool ChosenSamples::cut_to_window(TimedCount& count) const {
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

void ChosenSamples::read_counts(std::uint32_t principal_pid, const std::function<void(std::span<Count>)>& visit) {
    std::vector<Count> batch;
    if (selection_.has_window()) {
        return read_timeline(principal_pid, [&](std::span<TimedCount> samples) {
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
            describe(count, principal_pid, *next);
            (next++)->weight = rescale(count.weight);
        }
        visit({batch.begin(), next});
    });
}

void ChosenSamples::read_timeline(std::uint32_t principal_pid,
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
        if (!inside && !cut_to_window(count)) return false;
        count.weight = rescale(count.weight);
        return true;
    };
    reader_.read_timeline([&](std::span<const format::Sample> samples) {
        batch.resize(samples.size());
        auto next = batch.begin();
        for (const format::Sample& sample : samples) {
            if (sample.metric != metric_) continue;
            describe(sample, principal_pid, *next);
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
