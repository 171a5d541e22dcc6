#pragma once

#include "record/sampling/task_table.hpp"
#include "runtimes/launchers.hpp"

namespace mpisample::record {

/// If the program is a launcher such as torchrun, this records which of its processes belongs to which worker. A reader
/// then treats each worker as a rank.
class WorkerWatch {
public:
    WorkerWatch(TaskTable& tasks, SampleLog& log, Storage& storage);

    /// Reads the environment of each process that is new, or has made an exec.
    void poll(std::int64_t now_ns);

private:
    TaskTable& tasks_;
    SampleLog& log_;
    Storage& storage_;
    std::optional<runtimes::Worker> own_;
    std::map<std::string, format::MetricId> metrics_;
};

}  // namespace mpisample::record
