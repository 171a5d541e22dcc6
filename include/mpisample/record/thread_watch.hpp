#pragma once

#include "mpisample/record/agent_source.hpp"

namespace mpisample::record {

/// Looks at the threads through /proc, for the time that sampling on the CPU cannot see: when they sleep or wait
/// for a CPU, and when they run without sending samples.
class ThreadWatch {
public:
    ThreadWatch(const Plan& plan, TaskTable& tasks, SampleLog& log, RingSource& rings, OutsideWalker& walker,
                RegionLookup region_of);

    /// Looks at a bounded number of threads, main threads first. True if a main thread has slept.
    bool look_round();

    /// Brings the task's accounts up to its end, or to now if it lives on.
    void last_look(const TaskPointer& task, std::int64_t now_ns);

private:
    bool look(const TaskPointer& task);
    void account_cpu(const TaskPointer& task, std::int64_t now_ns);
    void write_off_unsampled(Task& task, std::int64_t now_ns, const TickTimes& ticks);
    bool account_off_cpu(Task& task, std::int64_t now_ns, const SchedulerTimes& times);
    std::optional<format::StackId> sleeping_stack(Task& task, std::int64_t now_ns, const SchedulerTimes& times);
    void add_off_cpu(Task& task, std::int64_t now_ns, format::SampleKind kind, std::uint64_t weight,
                     format::StackId stack);

    const Plan& plan_;
    TaskTable& tasks_;
    SampleLog& log_;
    RingSource& rings_;
    OutsideWalker& walker_;
    RegionLookup region_of_;
    std::vector<TaskPointer> due_;
};

}  // namespace mpisample::record
