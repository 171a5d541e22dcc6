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

    /// Replaces a closed task of that number. Its clock stood at 0 at `start_ns`, and `waited_ns` lies before that.
    TaskPointer add(pid_t pid, pid_t tid, std::int64_t start_ns, std::string program, std::int64_t waited_ns = 0);

    /// For a thread that has ended and gets no task. Later threads keep their numbers.
    void count_brief_thread(pid_t pid, std::int64_t cpu_ns);

    /// Those that all threads have opened.
    void count_openmp_regions(std::uint64_t more) { openmp_regions_ += more; }
    std::uint64_t openmp_regions() const { return openmp_regions_; }

    /// From here on the task runs another program.
    void replace_program(Task& task, std::int64_t time_ns, std::string program);

    /// From now on a descendant whose parent ends becomes the wrapper's child, and so stays in sight of the census.
    void adopt_orphans();

    /// Looks through /proc for threads and processes that nothing has announced, and gives those.
    std::vector<TaskPointer> take_census(std::int64_t now_ns);

    /// Settles the task's accounts up to the last time that it was seen.
    void close(Task& task);

    /// The CPU time of all tasks, as far as it has been seen.
    std::int64_t cpu_ns() const;

    /// What all closed tasks were charged, in all and for user code.
    std::int64_t charged_ns() const { return charged_ns_; }
    std::int64_t charged_to_user_code_ns() const { return charged_to_user_code_ns_; }

private:
    void hold_files_now_and_then(const Task& main_thread, std::int64_t now_ns);

    std::int64_t period_ns_;
    ModuleCatalog& catalog_;
    SampleLog& log_;
    std::map<pid_t, TaskPointer> tasks_;
    std::map<pid_t, std::weak_ptr<Process>> processes_;
    std::vector<pid_t> own_children_;  ///< Those from before adopt_orphans(); empty until then.
    std::int64_t closed_cpu_ns_ = 0;
    std::uint64_t openmp_regions_ = 0;
    std::int64_t charged_ns_ = 0, charged_to_user_code_ns_ = 0;
};

/// The base name of the executable, or nothing if the process is gone.
std::string present_program(pid_t pid);

}  // namespace mpisample::record
