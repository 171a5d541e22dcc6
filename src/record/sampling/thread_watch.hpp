#pragma once

#include "record/sampling/agent_source.hpp"

namespace mpisample::record {

/// Looks at the threads through /proc, for the time that sampling on the CPU cannot see: when they sleep or wait
/// for a CPU, and when they run without sending samples.
class ThreadWatch {
public:
    /// `agents` may be null.
    ThreadWatch(const Plan& plan, TaskTable& tasks, SampleLog& log, RingSource& rings, FileCalls& files,
                AgentSource* agents, OutsideWalker& walker);

    /// Looks at a bounded number of threads, main threads first. True if one or an OpenMP worker has slept.
    /// A look stands for at most `look_ns`, and a sample for `stride` periods.
    bool look_round(std::int64_t look_ns, std::uint32_t stride);

    /// Brings the task's accounts up to its end, or to now if it lives on.
    void last_look(const TaskPointer& task, std::int64_t now_ns);

private:
    bool look(const TaskPointer& task);
    bool read_clocks(Task& task, SchedulerTimes times, std::int64_t now_ns);
    std::optional<format::StackId> sleeping_stack(Task& task, std::int64_t& now_ns, SchedulerTimes& times);
    Place place_of(const Task& task, format::StackId stack) const;
    void attend_to_silence(const TaskPointer& task, std::int64_t now_ns);
    void write_off_unsampled(Task& task, const TickTimes& ticks);

    const Plan& plan_;
    TaskTable& tasks_;
    SampleLog& log_;
    RingSource& rings_;
    FileCalls& files_;
    AgentSource* agents_;
    OutsideWalker& walker_;
    std::vector<TaskPointer> due_;
    std::int64_t look_ns_ = 0, sample_ns_ = 0;
};

}  // namespace mpisample::record
