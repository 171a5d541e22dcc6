#include "mpisample/record/task_table.hpp"

#include <fmt/core.h>

#include <set>

#include "mpisample/base/clock.hpp"

namespace mpisample::record {

std::string present_program(pid_t pid) {
    return file_name(link_target(fmt::format("/proc/{}/exe", pid)));
}

TaskPointer TaskTable::find(pid_t tid) const {
    const auto found = tasks_.find(tid);
    return found == tasks_.end() ? nullptr : found->second;
}

TaskPointer TaskTable::add(pid_t pid, pid_t tid, std::int64_t start_ns, std::string program) {
    std::shared_ptr<Process> process = processes_[pid].lock();
    if (!process) processes_[pid] = process = std::make_shared<Process>(pid, catalog_);
    // The ledgers of an event that is not time are kept but never asked.
    const TaskPointer task = std::make_shared<Task>(process, tid, std::max<std::int64_t>(period_ns_, 1), start_ns);
    task->number = task->is_main() ? 0 : ++process->threads_numbered;
    task->program = program.empty() ? "[unknown program]" : std::move(program);
    return tasks_[tid] = task;
}

void TaskTable::replace_program(Task& task, std::int64_t time_ns, std::string program) {
    if (task.thread) {
        log_.end_thread(task, time_ns);
        task.start_ns = time_ns;
    }
    task.program = std::move(program);
    task.last_running_stack = format::empty_stack;
    task.process->threads_numbered = 0;
    task.process->hold_files_at_ns = 0;
}

/// Most libraries are loaded early, and brief processes are not worth the work.
void TaskTable::hold_files_now_and_then(const Task& main_thread, std::int64_t now_ns) {
    const std::int64_t age_ns = now_ns - main_thread.start_ns;
    Process& process = *main_thread.process;
    if (age_ns < 50 * base::ns_per_ms || now_ns < process.hold_files_at_ns) return;
    catalog_.hold_files_of(process.pid);
    process.hold_files_at_ns = now_ns + std::min(2 * age_ns, 30 * base::ns_per_second);
}

std::vector<TaskPointer> TaskTable::take_census(std::int64_t now_ns) {
    // Beyond this, only a process's first thread is asked for its children.
    constexpr std::size_t most_threads_asked = 16;
    std::set<pid_t> known, listed;
    for (const auto& [tid, task] : tasks_) {
        known.insert(task->process->pid);
        if (task->is_main() && !task->has_ended) hold_files_now_and_then(*task, now_ns);
    }
    std::vector<TaskPointer> found;
    for (std::vector<pid_t> open(known.begin(), known.end()); !open.empty();) {
        const pid_t pid = open.back();
        open.pop_back();
        const std::vector<pid_t> threads = threads_of(pid);
        for (const pid_t tid : threads) {
            listed.insert(tid);
            for (const pid_t child :
                 tid == pid || threads.size() <= most_threads_asked ? children_of(pid, tid) : std::vector<pid_t>()) {
                if (known.insert(child).second) open.push_back(child);
            }
            if (tasks_.contains(tid)) continue;
            const auto times = ThreadProbe(pid, tid).times();
            const std::string program = present_program(pid);
            if (times && !program.empty())
                found.push_back(add(pid, tid, now_ns - times->cpu_ns - times->waiting_ns, program));
        }
    }
    std::erase_if(tasks_, [&](const auto& entry) { return entry.second->is_closed && !listed.contains(entry.first); });
    std::erase_if(processes_, [](const auto& entry) { return entry.second.expired(); });
    return found;
}

void TaskTable::close(Task& task) {
    if (std::exchange(task.is_closed, true)) return;
    if (period_ns_ != 0) {
        using format::SampleKind;
        const std::int64_t end = task.alive_at_ns;
        const bool was_sampled = task.slot != nullptr || task.has_ring;
        log_.add_written_off(task, end, task.cpu.write_off(task.cpu_ns, was_sampled ? 0 : INT64_MAX));
        task.off_cpu.update(end, std::max(task.cpu_ns, task.cpu.charged_ns()), task.watch.times.waiting_ns);
        log_.add(task, end, SampleKind::preempted, task.off_cpu.take_preempted(), task.last_running_stack);
        if (task.watch.sleeping_stack && (task.slot == nullptr || !task.slot->paused)) {
            log_.add(task, end, SampleKind::blocked, task.off_cpu.take_blocked(end - task.watch.looked_at_ns),
                     *task.watch.sleeping_stack);
        }
        log_.add(task, end, SampleKind::blocked, task.off_cpu.take_blocked(INT64_MAX));
        charged_ns_ += task.cpu.charged_ns();
        charged_to_user_code_ns_ += task.cpu.charged_to_user_code_ns();
    }
    log_.end_thread(task, task.alive_at_ns);
    task.has_ended = true;
    task.probe = ThreadProbe(task.process->pid, task.tid);
}

}  // namespace mpisample::record
