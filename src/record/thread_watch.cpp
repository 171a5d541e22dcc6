#include "mpisample/record/thread_watch.hpp"

#include <algorithm>

#include "mpisample/base/clock.hpp"

namespace mpisample::record {
namespace {

using base::ns_per_ms;

constexpr std::size_t most_looks_per_round = 6;
constexpr std::int64_t helper_look_interval_ns = 40 * ns_per_ms;
constexpr std::int64_t longest_look_interval_ns = 250 * ns_per_ms;

/// How much CPU time a thread may use unsampled before it gets a ring: without an agent, and with a silent one.
constexpr std::int64_t longest_unsampled_ns = 3 * ns_per_ms;
constexpr std::int64_t longest_silence_ns = 20 * ns_per_ms;

/// A system call's time waits this long for the call to return and show its stack.
constexpr std::int64_t longest_call_ns = 5000 * ns_per_ms;

std::int64_t tolerated_silence_ns(const Task& task, std::int64_t period_ns) {
    if (task.slot == nullptr) return longest_unsampled_ns;
    return longest_silence_ns + 2 * period_ns;
}

/// A thread also falls behind the clock when a hypervisor takes its CPU, and that has no stack to look for.
bool has_really_slept(Task& task, std::int64_t now_ns, bool was_off_cpu) {
    Task::Watch& watch = task.watch;
    if (watch.sleeping_stack) return was_off_cpu;
    if (!was_off_cpu && now_ns - watch.sleeps_counted_ns < base::ns_per_second) return false;
    watch.sleeps_counted_ns = now_ns;
    const auto before = std::exchange(watch.sleeps, task.probe.sleeps());
    return was_off_cpu && (!before || before != watch.sleeps);
}

}  // namespace

ThreadWatch::ThreadWatch(const Plan& plan, TaskTable& tasks, SampleLog& log, RingSource& rings, OutsideWalker& walker,
                         RegionLookup region_of)
    : plan_(plan), tasks_(tasks), log_(log), rings_(rings), walker_(walker), region_of_(std::move(region_of)) {}

bool ThreadWatch::look_round() {
    const std::int64_t now = base::monotonic_ns();
    for (const auto& [tid, task] : tasks_.all()) {
        if (!task->has_ended && task->watch.next_look_ns <= now) due_.push_back(task);
    }
    // The others take turns, and get theirs before they are far behind.
    const auto urgency = [](const TaskPointer& task) {
        return task->watch.looked_at_ns - (task->is_main() ? 10 * longest_look_interval_ns : 0);
    };
    const auto chosen = due_.begin() + static_cast<std::ptrdiff_t>(std::min(due_.size(), most_looks_per_round));
    std::partial_sort(due_.begin(), chosen, due_.end(),
                      [&](const auto& a, const auto& b) { return urgency(a) < urgency(b); });
    bool main_has_slept = false;
    for (const TaskPointer& task : std::span(due_.begin(), chosen)) {
        const bool was_off_cpu = look(task);
        if (task->is_main()) main_has_slept |= has_really_slept(*task, now, was_off_cpu);
    }
    due_.clear();
    return main_has_slept;
}

void ThreadWatch::last_look(const TaskPointer& task, std::int64_t now_ns) {
    const auto times = task->probe.times();
    if (!times) return;
    task->seen(now_ns, times->cpu_ns);
    if (plan_.period_ns == 0) return;
    task->watch.times = *times;
    const auto ticks = task->probe.ticks();
    if (ticks && !task->has_ring && (task->slot == nullptr || task->watch.ticks_at_silence))
        write_off_unsampled(*task, now_ns, *ticks);
}

bool ThreadWatch::look(const TaskPointer& pointer) {
    Task& task = *pointer;
    const auto times = task.probe.times();
    const std::int64_t now = base::monotonic_ns();
    task.has_ended = task.probe.is_gone();
    if (!times) return false;
    task.seen(now, times->cpu_ns);
    if (task.watch.looked_at_ns == 0) task.watch.looked_at_ns = task.start_ns;

    account_cpu(pointer, now);
    const bool was_off_cpu = plan_.period_ns != 0 && account_off_cpu(task, now, *times);

    // A helper thread that stays asleep, as most of MPI's do, is looked at less and less often.
    const std::int64_t interval = now - task.watch.looked_at_ns;
    const std::int64_t pause = *times == task.watch.times ? std::min(interval * 5 / 4, longest_look_interval_ns)
                               : was_off_cpu              ? 0
                                                          : helper_look_interval_ns;
    task.watch.next_look_ns = task.is_main() ? now : now + pause;
    task.watch.looked_at_ns = now;
    task.watch.times = *times;
    return was_off_cpu;
}

void ThreadWatch::account_cpu(const TaskPointer& pointer, std::int64_t now_ns) {
    Task& task = *pointer;
    if (plan_.period_ns == 0) {
        if (!task.has_ring && task.slot == nullptr && task.cpu_ns > longest_unsampled_ns) rings_.attach(pointer);
        return;
    }
    if (task.has_ring) {
        // Samples that are still in the ring, or were lost from it, must not be taken for the kernel's time.
        rings_.drain();
        const std::int64_t settled_ns = task.cpu_ns - plan_.period_ns;
        if (task.has_ring && settled_ns - task.cpu.charged_ns() > longest_silence_ns / 2)
            rings_.write_off(task, now_ns, settled_ns);
        return;
    }
    const std::int64_t silence = task.cpu_ns - (task.slot != nullptr ? task.last_report_cpu_ns : task.cpu.charged_ns());
    if (silence < tolerated_silence_ns(task, plan_.period_ns)) return;
    const auto ticks = task.probe.ticks();
    if (!ticks) return;
    if (task.slot != nullptr) {
        // It may only be in a long system call.
        if (!task.watch.ticks_at_silence) task.watch.ticks_at_silence = ticks;
        if (ticks->user_ns - task.watch.ticks_at_silence->user_ns < longest_silence_ns) {
            if (task.cpu_ns - task.cpu.charged_ns() > longest_call_ns) write_off_unsampled(task, now_ns, *ticks);
            return;
        }
    }
    if (!rings_.attach(pointer)) {
        const std::string program = present_program(task.process->pid);
        if (!program.empty() && program != task.program) tasks_.replace_program(task, now_ns, program);
    }
    write_off_unsampled(task, now_ns, *ticks);
}

void ThreadWatch::write_off_unsampled(Task& task, std::int64_t now_ns, const TickTimes& ticks) {
    const std::int64_t system_ns = ticks.system_ns - task.watch.ticks_at_silence.value_or(TickTimes()).system_ns;
    log_.add_written_off(task, now_ns,
                         task.cpu.write_off(task.cpu_ns, task.cpu_ns - task.cpu.charged_ns() - system_ns));
    task.watch.ticks_at_silence = ticks;
}

bool ThreadWatch::account_off_cpu(Task& task, std::int64_t now_ns, const SchedulerTimes& times) {
    using format::SampleKind;
    OffCpuLedger& ledger = task.off_cpu;
    const std::int64_t due_before = ledger.blocked_due_ns();
    ledger.update(now_ns, std::max(task.cpu_ns, task.cpu.charged_ns()), times.waiting_ns);
    if (ledger.preempted_due_ns() >= 4 * plan_.period_ns) {
        add_off_cpu(task, now_ns, SampleKind::preempted, ledger.take_preempted(), task.last_running_stack);
    }

    const bool has_run = times != task.watch.times || times.turns == 0;
    const auto left_stack = has_run ? std::exchange(task.watch.sleeping_stack, std::nullopt) : std::nullopt;
    // A running thread's clock lags by up to a tick.
    const bool fell_behind = ledger.blocked_due_ns() - due_before > 5 * ns_per_ms;
    if (ledger.blocked_due_ns() < plan_.period_ns) return fell_behind;
    if (!task.watch.sleeping_stack) task.watch.sleeping_stack = sleeping_stack(task, now_ns, times);

    // A look stands for the time since the last one. As with system time it may pay for a little more, but one long
    // sleep must not pay, look after look, for the short ones before it.
    const std::int64_t interval = now_ns - task.watch.looked_at_ns;
    const std::int64_t share =
        std::max(has_run ? interval * 6 / 5 : interval, plan_.period_ns) + task.watch.share_left_ns;
    task.watch.share_left_ns = share % plan_.period_ns;
    if (task.watch.sleeping_stack) {
        add_off_cpu(task, now_ns, SampleKind::blocked, ledger.take_blocked(share), *task.watch.sleeping_stack);
    }
    // Awake after one turn, it can have slept nowhere else since the last look.
    if (left_stack && !task.watch.sleeping_stack && times.turns == task.watch.times.turns + 1) {
        add_off_cpu(task, now_ns, SampleKind::blocked, ledger.take_blocked(ledger.blocked_due_ns() - due_before),
                    *left_stack);
    }
    const std::int64_t backlog = std::max(2 * share, 30 * ns_per_ms);
    if (has_run && !task.has_ended && ledger.blocked_due_ns() > 2 * backlog) {
        add_off_cpu(task, now_ns, SampleKind::blocked, ledger.take_blocked(ledger.blocked_due_ns() - backlog),
                    format::empty_stack);
    }
    return fell_behind || task.watch.sleeping_stack.has_value();
}

/// Nothing if the thread is not asleep, and the empty stack if it is but its stack cannot be had.
std::optional<format::StackId> ThreadWatch::sleeping_stack(Task& task, std::int64_t now_ns,
                                                           const SchedulerTimes& times) {
    constexpr int most_attempts = 4;
    std::optional<format::StackId> found;
    if (times.turns == 0 || now_ns < log_.bounds().begin_ns) return found;
    const auto present_turns = [&] { return task.probe.times().value_or(SchedulerTimes()).turns; };
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
        const std::uint64_t turns = attempt == 0 ? times.turns : present_turns();
        const auto place = task.probe.sleeping_place();
        if (place && place->sp == 0) task.has_ended = true;
        if (task.has_ended || (!place && !found)) break;
        found = format::empty_stack;
        const auto has_stayed = [&] { return present_turns() == turns; };
        if (const auto stack =
                place ? walker_.walk_sleeping(task.process->space, task.tid, *place, has_stayed) : std::nullopt) {
            return log_.stack_of(task, now_ns, *stack);
        }
    }
    return found;
}

void ThreadWatch::add_off_cpu(Task& task, std::int64_t now_ns, format::SampleKind kind, std::uint64_t weight,
                              format::StackId stack) {
    if (weight == 0 || (task.slot != nullptr && task.slot->paused)) return;
    log_.add(task, now_ns, kind, weight, stack, region_of_(task.slot != nullptr ? task.slot->region.load() : 0));
}

}  // namespace mpisample::record
