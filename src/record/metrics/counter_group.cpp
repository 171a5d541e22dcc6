#include "record/metrics/counter_group.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cmath>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "format/metric_names.hpp"

namespace mpisample::record {
namespace {

constexpr std::size_t most_counters = 12;

/// Twice what the samples of the Recorder's longest round take, with most_counters.
constexpr std::size_t counter_ring_bytes = 32 << 10;

/// A group's reading, in words. See "Reading results" in perf_event_open(2).
enum ReadingWord : std::size_t { member_count, time_enabled, time_running, leader_total, first_member };

/// For how long the stack of a sampled page fault may also be charged with later faults that no sample hit.
constexpr std::int64_t fault_reach_ns = 100 * base::ns_per_ms;

bool is_software_event(const perf::Event& event, std::initializer_list<std::uint64_t> configs) {
    return event.is_software() && std::ranges::count(configs, event.attributes.config) != 0;
}

/// Why the event cannot be counted, or an empty string if it can.
std::string obstacle_to(const perf::Event& event) {
    const bool in_kernel = event.attributes.exclude_kernel == 0;
    const int error = perf::probe(event, in_kernel);
    if (error == 0) return "";
    if (in_kernel && error == EACCES)
        return "it happens only in the kernel, which takes kernel.perf_event_paranoid=1 to see.";
    if (error != ENOENT && error != EOPNOTSUPP && error != EINVAL) return perf::explain_refusal(event, error);
    return "this node has no such counter, as is usual in a virtual machine. Leave it out of --count.";
}

}  // namespace

void plan_counters(const std::string& names, Plan& plan) {
    if (names.empty()) return;
    const std::vector<std::string_view> words = base::split(names, ',');
    if (words.size() > most_counters)
        throw base::UsageError(fmt::format("--count takes at most {} events. Make several runs.", most_counters));
    for (const std::string_view word : words) {
        const std::string name(base::trim(word));
        if (name.empty()) throw base::UsageError("--count: a name is missing. Write it as in cycles,instructions.");
        if (std::ranges::count(plan.counters, name, &perf::Event::name) != 0) continue;
        if (name.starts_with(format::names::mpi_variable)) {
            const std::string variable(base::trim(std::string_view(name).substr(format::names::mpi_variable.size())));
            if (variable.empty())
                throw base::UsageError("--count: a name is missing after mpi:. `mpisample --list-events` shows them.");
            if (plan.engine != Engine::agent)
                plan.warnings.push_back(fmt::format("'{}' is not counted: that needs the agent.", name));
            if (std::ranges::count(plan.mpi_variables, variable) == 0) plan.mpi_variables.push_back(variable);
            continue;
        }
        perf::Event event;
        try {
            event = perf::encode_event(name);
        } catch (const base::UsageError& error) {
            // Nodes of one job may have different CPUs, and so different names.
            plan.warnings.push_back(fmt::format("'{}' is not counted: {}", name, error.what()));
            continue;
        }
        event.attributes.exclude_hv = 1;
        event.attributes.exclude_kernel =
            is_software_event(event, {PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS}) ? 0 : 1;
        const std::string obstacle =
            plan.engine == Engine::agent && plan.event.is_time()
                ? obstacle_to(event)
                : "--count needs the agent and samples of time. Use a dynamic program, without -e or --engine ring.";
        if (obstacle.empty()) {
            plan.counters.push_back(event);
        } else {
            plan.warnings.push_back(fmt::format("'{}' is not counted: {}", name, obstacle));
        }
    }
}

void CounterGroup::prepare_leader(perf_event_attr& attributes) {
    attributes.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_READ;
    attributes.read_format = PERF_FORMAT_GROUP;
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
}

std::unique_ptr<CounterGroup> CounterGroup::open(const Plan& plan, int leader, Task& task, SampleLog& log,
                                                 Metrics& metrics) {
    while (metrics.ids.size() < plan.counters.size()) {
        metrics.ids.push_back(
            log.add_metric({format::MetricKind::on_samples, plan.counters[metrics.ids.size()].name, "events"}));
    }
    auto group = std::make_unique<CounterGroup>(leader, task, log, metrics);
    group->ring_ = base::Mapping::shared(
        leader, std::max<std::size_t>(counter_ring_bytes, getpagesize()) + static_cast<std::size_t>(getpagesize()));
    if (!group->ring_) {
        log.warn("--count leaves some threads out: " + explain_thread_refusal(plan, ENOMEM));
        return nullptr;
    }
    for (std::size_t index = 0; index < plan.counters.size(); ++index) {
        const perf::Event& counter = plan.counters[index];
        perf_event_attr attributes = counter.attributes;
        attributes.use_clockid = 1;
        attributes.clockid = CLOCK_MONOTONIC;
        perf::OpenEvent event = perf::open_event(attributes, task.tid, leader);
        const int error = errno;
        if (event) {
            const bool faults = is_software_event(
                counter, {PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_COUNT_SW_PAGE_FAULTS_MAJ});
            group->members_.push_back({std::move(event), metrics.ids[index], faults});
        } else if (error != ESRCH) {
            log.warn(fmt::format("'{}' is not counted: {}", counter.name,
                                 error == EINVAL ? "the CPU cannot count it beside the others. Give fewer to --count."
                                                 : explain_thread_refusal(plan, error)));
        }
    }
    // A member that joins a running group may not start counting until the thread is next scheduled in.
    perf::restart(leader);
    return group;
}

/// The newest reading that the kernel wrote up to `time_ns`, or an empty one. Readings are running totals, so skipping
/// one loses no counts.
std::vector<std::uint64_t> CounterGroup::reading_before(std::int64_t time_ns) {
    auto& control = *reinterpret_cast<perf_event_mmap_page*>(ring_.bytes().data());
    const auto data = ring_.bytes().subspan(static_cast<std::size_t>(getpagesize()));
    const auto word = [&](std::uint64_t position, std::size_t index) {
        return *reinterpret_cast<const std::uint64_t*>(&data[(position + index * sizeof position) % data.size()]);
    };
    const std::uint64_t head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
    std::vector<std::uint64_t> reading;
    std::uint64_t tail = control.data_tail;
    while (tail < head) {
        const auto header = std::bit_cast<perf_event_header>(word(tail, 0));
        if (header.type == PERF_RECORD_SAMPLE) {
            if (static_cast<std::int64_t>(word(tail, 1)) > time_ns) break;
            reading.clear();
            for (std::size_t index = 2; index < header.size / sizeof tail; ++index)
                reading.push_back(word(tail, index));
        }
        tail += header.size;
    }
    std::atomic_ref(control.data_tail).store(tail, std::memory_order_release);
    return reading;
}

void CounterGroup::take(const channel::Report& report, const Place& place, std::int64_t interval_ns) {
    constexpr std::size_t most_waiting_faults = 256;
    if (place.in_page_fault && faults_.size() < most_waiting_faults) faults_.push_back({report.time_ns, place});
    if (report.cause != channel::Cause::event) return;
    last_ = {report.time_ns, place};
    charge(reading_before(report.time_ns), interval_ns);
}

void CounterGroup::finish() {
    std::vector<std::uint64_t> reading(first_member + members_.size());
    if (last_.time_ns == 0) last_.time_ns = task_.alive_at_ns;
    if (read(leader_, reading.data(), reading.size() * sizeof reading[0]) > 0) charge(reading, 0);
}

void CounterGroup::charge(std::span<const std::uint64_t> reading, std::int64_t interval_ns) {
    if (reading.size() != first_member + members_.size() || reading[time_running] <= running_ns_) return;
    const auto enabled_ns =
        static_cast<double>(reading[time_enabled] - std::exchange(enabled_ns_, reading[time_enabled]));
    const auto running_ns =
        static_cast<double>(reading[time_running] - std::exchange(running_ns_, reading[time_running]));
    const double scale = enabled_ns > 1.01 * running_ns ? enabled_ns / running_ns : 1;
    if (scale > 1 && !std::exchange(metrics_.is_scaled, true)) {
        log_.note("the counters were shared with other events, so their counts are scaled estimates.");
        const format::Metric mark{format::MetricKind::level, std::string(format::names::counters_scaled), ""};
        log_.add_metric_value(last_.time_ns, log_.add_metric(mark), 1);
    }

    // The perf event takes no samples while the kernel handles a page fault, and its next sample may be in another
    // function. So page faults are charged to the stacks at which the CPU timer has found faults, if there are any.
    const bool missed_samples = running_ns > 1.5 * static_cast<double>(interval_ns);
    if (faults_.empty() && missed_samples && earlier_fault_ &&
        last_.time_ns - earlier_fault_->time_ns < fault_reach_ns) {
        faults_.push_back({last_.time_ns, earlier_fault_->place});
    } else if (!faults_.empty()) {
        earlier_fault_ = faults_.back();
    }
    for (std::size_t index = 0; index < members_.size(); ++index) {
        Member& member = members_[index];
        const std::uint64_t total = std::max(member.total, reading[first_member + index]);
        auto left = static_cast<std::uint64_t>(
            std::llround(scale * static_cast<double>(total - std::exchange(member.total, total))));
        const std::span<const Sighting> places =
            member.counts_faults && !faults_.empty() ? std::span(faults_) : std::span(&last_, 1);
        for (std::size_t place = 0; place < places.size(); ++place) {
            const std::uint64_t part = left / (places.size() - place);
            log_.add_metric_sample(task_, places[place].time_ns, member.metric, part, places[place].place);
            left -= part;
        }
    }
    faults_.clear();
}

}  // namespace mpisample::record
