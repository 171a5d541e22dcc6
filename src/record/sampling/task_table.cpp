#include "record/sampling/task_table.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/clock.hpp"

namespace mpisample::record {

std::string present_program(pid_t pid) {
    return file_name(link_target(fmt::format("/proc/{}/exe", pid)));
}

TaskPointer TaskTable::find(pid_t tid) const {
    const auto found = tasks_.find(tid);
    return found == tasks_.end() ? nullptr : found->second;
}

TaskPointer TaskTable::add(pid_t pid, pid_t tid, std::int64_t start_ns, std::string program, std::int64_t waited_ns) {
    std::shared_ptr<Process> process = processes_[pid].lock();
    if (!process) processes_[pid] = process = std::make_shared<Process>(pid, catalog_);
    const TaskPointer task = std::make_shared<Task>(process, tid, start_ns);
    if (period_ns_ != 0) task->ledger.emplace(period_ns_, start_ns, waited_ns, log_.sink_for(*task));
    task->number = task->is_main() ? 0 : ++process->threads_numbered;
    task->program = program.empty() ? "[unknown program]" : std::move(program);
    return tasks_[tid] = task;
}

void TaskTable::count_brief_thread(pid_t pid, std::int64_t cpu_ns) {
    if (const TaskPointer main_thread = find(pid)) ++main_thread->process->threads_numbered;
    closed_cpu_ns_ += cpu_ns;
}

void TaskTable::replace_program(Task& task, std::int64_t time_ns, std::string program) {
    if (task.ledger) {
        task.ledger->off_cpu.settle(std::nullopt, 0);
        task.ledger->off_cpu.close();
        task.ledger->forget_place();
    }
    if (task.thread) {
        log_.end_thread(task, time_ns);
        task.start_ns = time_ns;
    }
    task.program = std::move(program);
    task.process->threads_numbered = 0;
    task.process->hold_files_at_ns = 0;
    task.process->has_shown_command = task.process->has_shown_environment = false;
}

/// Calls hold_files_of() at growing intervals, since most libraries are loaded early. It skips short-lived processes.
void TaskTable::hold_files_now_and_then(const Task& main_thread, std::int64_t now_ns) {
    const std::int64_t age_ns = now_ns - main_thread.start_ns;
    Process& process = *main_thread.process;
    if (age_ns < 50 * base::ns_per_ms || now_ns < process.hold_files_at_ns) return;
    catalog_.hold_files_of(process.pid);
    process.hold_files_at_ns = now_ns + std::min(2 * age_ns, 30 * base::ns_per_second);
}

void TaskTable::adopt_orphans() {
    if (!own_children_.empty()) return;
    own_children_ = children_of(getpid(), getpid());
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

std::vector<TaskPointer> TaskTable::scan_for_new_tasks(std::int64_t now_ns) {
    // In a process with more threads than this, only the main thread's children are listed.
    constexpr std::size_t most_threads_asked = 16;
    std::set<pid_t> known, listed;
    for (const auto& [tid, task] : tasks_) {
        known.insert(task->process->pid);
        if (task->is_main() && !task->has_ended) hold_files_now_and_then(*task, now_ns);
    }
    for (const pid_t child : own_children_.empty() ? std::vector<pid_t>() : children_of(getpid(), getpid())) {
        if (std::ranges::count(own_children_, child) == 0) known.insert(child);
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

std::int64_t TaskTable::cpu_ns() const {
    std::int64_t sum_ns = closed_cpu_ns_;
    for (const auto& [tid, task] : tasks_) sum_ns += task->is_closed ? 0 : task->cpu_ns;
    return sum_ns;
}

void TaskTable::close(Task& task) {
    if (std::exchange(task.is_closed, true)) return;
    closed_cpu_ns_ += task.cpu_ns;
    if (task.ledger) {
        using format::SampleKind;
        Ledger& ledger = *task.ledger;
        if (task.alive_at_ns > ledger.last().time_ns || task.cpu_ns > ledger.last().cpu_ns) {
            ledger.read({std::max(task.alive_at_ns, ledger.last().time_ns), task.cpu_ns, std::nullopt,
                         ledger.last().place.without_stack()});
        }
        ledger.cpu.close(task.slot != nullptr || task.has_ring ? SampleKind::system : SampleKind::lost);
        ledger.off_cpu.settle(std::nullopt, 0);
        ledger.off_cpu.close();
        const std::int64_t user_ns = ledger.written_ns(SampleKind::running) + ledger.written_ns(SampleKind::lost);
        charged_to_user_code_ns_ += user_ns;
        charged_ns_ += user_ns + ledger.written_ns(SampleKind::system) + ledger.written_ns(SampleKind::starting);
    }
    log_.end_thread(task, task.alive_at_ns);
    task.has_ended = true;
    task.probe = ThreadProbe(task.process->pid, task.tid);
}

}  // namespace mpisample::record
