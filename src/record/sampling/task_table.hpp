#pragma once

#include <map>
#include <vector>

#include "record/sampling/task.hpp"
#include "record/storage/sample_log.hpp"

namespace mpisample::record {

/// The threads of the program and of all its descendants.
class TaskTable {
public:
    TaskTable(std::int64_t period_ns, ModuleCatalog& catalog, SampleLog& log)
        : period_ns_(period_ns), catalog_(catalog), log_(log) {}

    const std::map<pid_t, TaskPointer>& all() const { return tasks_; }

    /// Null if it is not known. A closed task stays known while /proc lists it, so that it is not taken for new.
    TaskPointer find(pid_t tid) const;

    /// Adds a task, in place of any closed one with that id. `start_ns` is when its CPU clock stood at 0, and
    /// `waited_ns` its run-queue wait before that.
    TaskPointer add(pid_t pid, pid_t tid, std::int64_t start_ns, std::string program, std::int64_t waited_ns = 0);

    /// Accounts for a thread that ended too soon to get a Task. It still uses up a thread number, so that later threads
    /// are numbered as usual.
    void count_brief_thread(pid_t pid, std::int64_t cpu_ns);

    /// Sums up the OpenMP regions that all threads have opened.
    void count_openmp_regions(std::uint64_t more) { openmp_regions_ += more; }
    std::uint64_t openmp_regions() const { return openmp_regions_; }

    /// Call it when the task has exec'd another program.
    void replace_program(Task& task, std::int64_t time_ns, std::string program);

    /// Makes the wrapper a subreaper. A descendant whose parent ends then becomes its child, and scan_for_new_tasks()
    /// finds it.
    void adopt_orphans();

    /// Scans /proc for threads and processes that nothing has reported, adds them, and returns them.
    std::vector<TaskPointer> scan_for_new_tasks(std::int64_t now_ns);

    /// Writes out the task's remaining time, up to when it was last seen.
    void close(Task& task);

    /// The CPU time of all tasks, as far as it has been seen.
    std::int64_t cpu_ns() const;

    /// The CPU time written for all closed tasks: in total, and for user code.
    std::int64_t charged_ns() const { return charged_ns_; }
    std::int64_t charged_to_user_code_ns() const { return charged_to_user_code_ns_; }

private:
    void hold_files_now_and_then(const Task& main_thread, std::int64_t now_ns);

    std::int64_t period_ns_;
    ModuleCatalog& catalog_;
    SampleLog& log_;
    std::map<pid_t, TaskPointer> tasks_;
    std::map<pid_t, std::weak_ptr<Process>> processes_;
    std::vector<pid_t> own_children_;  ///< The wrapper's children from before adopt_orphans(). Empty until then.
    std::int64_t closed_cpu_ns_ = 0;
    std::uint64_t openmp_regions_ = 0;
    std::int64_t charged_ns_ = 0, charged_to_user_code_ns_ = 0;
};

/// The base name of the executable, or nothing if the process is gone.
std::string present_program(pid_t pid);

}  // namespace mpisample::record
