#pragma once

#include "record/sampling/agent_source.hpp"

namespace mpisample::record {

/// Polls the threads through /proc, to cover the time that on-CPU sampling cannot see: when they sleep, when they wait
/// for a CPU, and when they run without sending samples. In the last case it hands them to the ring engine.
class ThreadWatch {
public:
    /// `agents` may be null.
    ThreadWatch(const Plan& plan, TaskTable& tasks, SampleLog& log, RingSource& rings, FileCalls& files,
                AgentSource* agents, OutsideWalker& walker);

    /// Polls a bounded number of threads, main threads first. Returns true if a main thread or an OpenMP worker has
    /// slept. `poll_interval_ns` is the time that one poll stands for, and `stride` the number of periods that one
    /// sample does.
    bool poll_round(std::int64_t poll_interval_ns, std::uint32_t stride);

    /// Polls the task for the last time, and accounts for its time up to its end, or up to now if it is still alive.
    void poll_last(const TaskPointer& task, std::int64_t now_ns);

private:
    bool poll(const TaskPointer& task);
    bool read_clocks(Task& task, SchedulerTimes times, std::int64_t now_ns);
    std::optional<format::StackId> sleeping_stack(Task& task, std::int64_t& now_ns, SchedulerTimes& times);
    Place place_of(const Task& task, format::StackId stack) const;
    void handle_missing_samples(const TaskPointer& task, std::int64_t now_ns);
    void write_off_unsampled(Task& task, const TickTimes& ticks);

    const Plan& plan_;
    TaskTable& tasks_;
    SampleLog& log_;
    RingSource& rings_;
    FileCalls& files_;
    AgentSource* agents_;
    OutsideWalker& walker_;
    std::vector<TaskPointer> due_;
    std::int64_t poll_interval_ns_ = 0, sample_ns_ = 0;
};

}  // namespace mpisample::record
