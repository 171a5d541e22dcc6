#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "channel/queue.hpp"
#include "record/plan.hpp"
#include "record/storage/sample_log.hpp"

namespace mpisample::record {

/// Adds to the plan those of --count's events that can be counted here, and a warning for each of the others. Throws
/// base::UsageError for a list that is malformed or too long.
void plan_counters(const std::string& names, Plan& plan);

/// One thread's counters for --count. They form a perf event group whose leader is the sampling event, so at each
/// sample the kernel writes all their totals to a ring buffer. The increase since the previous sample is charged to
/// this sample's stack.
class CounterGroup {
public:
    /// What all threads of the rank share.
    struct Metrics {
        std::vector<format::MetricId> ids;  ///< One for each of Plan::counters.
        bool is_scaled = false;
    };

    /// Adds to a sampling event's attributes what it needs to lead a group.
    static void prepare_leader(perf_event_attr& attributes);

    /// Null, with a warning, on failure. `leader` outlives the group.
    static std::unique_ptr<CounterGroup> open(const Plan& plan, int leader, Task& task, SampleLog& log,
                                              Metrics& metrics);

    CounterGroup(int leader, Task& task, SampleLog& log, Metrics& metrics)
        : leader_(leader), task_(task), log_(log), metrics_(metrics) {}

    /// Call it for each of the thread's reports, in order. `interval_ns` is the leader's period.
    void take(const channel::Report& report, const Place& place, std::int64_t interval_ns);

    /// Charges what has been counted since the last sample.
    void finish();

private:
    struct Member {
        perf::OpenEvent event;
        format::MetricId metric;
        bool counts_faults;
        std::uint64_t total = 0;
    };
    struct Sighting {
        std::int64_t time_ns = 0;
        Place place;
    };

    std::vector<std::uint64_t> reading_before(std::int64_t time_ns);
    void charge(std::span<const std::uint64_t> reading, std::int64_t interval_ns);

    int leader_;
    Task& task_;
    SampleLog& log_;
    Metrics& metrics_;
    base::Mapping ring_;
    std::vector<Member> members_;
    std::uint64_t enabled_ns_ = 0, running_ns_ = 0;
    Sighting last_;
    std::vector<Sighting> faults_;  ///< Timer samples that hit a page fault since the last event sample.
    std::optional<Sighting> earlier_fault_;
};

}  // namespace mpisample::record
