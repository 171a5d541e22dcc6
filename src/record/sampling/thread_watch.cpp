#include "record/sampling/thread_watch.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "channel/environment.hpp"
#include "record/sampling/rate.hpp"

namespace mpisample::record {
namespace {

using base::ns_per_ms;

constexpr std::size_t most_polls_per_round = 6;
constexpr std::int64_t longest_poll_interval_ns = 250 * ns_per_ms;

/// How much CPU time a thread may use without a sample before it gets a ring. In order: if it has no agent; if its
/// agent sends nothing; and while the dynamic linker is still loading the agent. The last counts only user time, since
/// on a slow file system the system time has no bound.
constexpr std::int64_t longest_unsampled_ns = 3 * ns_per_ms;
constexpr std::int64_t longest_silence_ns = 20 * ns_per_ms;
constexpr std::int64_t longest_start_ns = 1000 * ns_per_ms;

/// Time in a long system call is held back this long, in the hope that the call returns and its stack is sampled.
constexpr std::int64_t longest_call_ns = 5000 * ns_per_ms;

/// A wait for a CPU can be told from sleep only once it has ended, so off-CPU time is held back for up to this long.
constexpr std::int64_t longest_open_wait_ns = 500 * ns_per_ms;

bool is_without_agent(const Task& task) {
    return task.slot == nullptr || task.slot->in_exec || task.slot->is_given_up;
}

/// An OpenMP worker is polled as often as a main thread, until it has been idle for a while.
bool is_watched_closely(const Task& task) {
    const bool has_run_of_late = task.watch.polled_at_ns - task.watch.has_run_at_ns < longest_poll_interval_ns;
    return task.is_main() || (SleepingTeams::is_worker(task) && (has_run_of_late || task.watch.is_in_team));
}

/// A thread gets its ring only when it is polled. So such a thread must not queue behind the main threads, of which a
/// container runtime has many.
bool may_need_ring(const Task& task) {
    const std::int64_t idle_ns = task.watch.polled_at_ns - std::max(task.watch.has_run_at_ns, task.start_ns);
    return is_without_agent(task) && !task.has_ring && idle_ns < longest_poll_interval_ns;
}

bool awaits_agent(Task& task) {
    if (task.slot != nullptr && task.slot->is_given_up) return false;
    if (!task.is_main() || !is_without_agent(task) || !was_started_with(task.tid, channel::path_setting)) return false;
    const auto ticks = task.probe.ticks();
    if (!task.watch.ticks_at_start) task.watch.ticks_at_start = ticks;
    return ticks && ticks->user_ns - task.watch.ticks_at_start->user_ns < longest_start_ns;
}

}  // namespace

ThreadWatch::ThreadWatch(const Plan& plan, TaskTable& tasks, SampleLog& log, RingSource& rings, FileCalls& files,
                         AgentSource* agents, OutsideWalker& walker)
    : plan_(plan), tasks_(tasks), log_(log), rings_(rings), files_(files), agents_(agents), walker_(walker) {}

bool ThreadWatch::poll_round(std::int64_t poll_interval_ns, std::uint32_t stride) {
    poll_interval_ns_ = poll_interval_ns;
    sample_ns_ = std::max(kernel_tick_ns(), plan_.interval_ns(stride));
    const std::int64_t now = base::monotonic_ns();
    for (const auto& [tid, task] : tasks_.all()) {
        if (!task->has_ended && task->watch.next_poll_ns <= now) due_.push_back(task);
    }
    // Poll the threads that have waited longest. Main threads get a head start, but a bounded one, so none starves.
    const auto urgency = [](const TaskPointer& task) {
        return task->watch.polled_at_ns - (task->is_main() || may_need_ring(*task) ? 10 * longest_poll_interval_ns : 0);
    };
    const auto chosen = due_.begin() + static_cast<std::ptrdiff_t>(std::min(due_.size(), most_polls_per_round));
    std::partial_sort(due_.begin(), chosen, due_.end(),
                      [&](const auto& a, const auto& b) { return urgency(a) < urgency(b); });
    bool main_has_slept = false;
    for (const TaskPointer& task : std::span(due_.begin(), chosen))
        main_has_slept |= poll(task) && is_watched_closely(*task);
    due_.clear();
    return main_has_slept;
}

void ThreadWatch::poll_last(const TaskPointer& task, std::int64_t now_ns) {
    const auto times = task->probe.times();
    if (!times) return;
    task->seen(now_ns, times->cpu_ns);
    if (!task->ledger) return;
    Ledger& ledger = *task->ledger;
    // A sleeping thread that was killed has woken only to die, and an exit counts as one more voluntary switch.
    const auto state = task->probe.sleep_state();
    const bool has_just_woken = ledger.last().asleep && times->turns <= task->watch.times.turns + 1;
    const auto sleeps = has_just_woken || !state ? ledger.last().sleeps : state->sleeps - (task->has_ended ? 1 : 0);
    ledger.read({std::max(now_ns, ledger.last().time_ns), times->cpu_ns, sleeps, place_of(*task, format::empty_stack)});
    ledger.off_cpu.settle(times->waiting_ns, poll_interval_ns_);
    const auto ticks = task->probe.ticks();
    const bool is_unsampled = task->slot == nullptr || (task->watch.ticks_at_silence && !ledger.cpu.is_exiting());
    if (ticks && !task->has_ring && is_unsampled) write_off_unsampled(*task, *ticks);
}

/// Polls one thread. Returns true if it has slept.
bool ThreadWatch::poll(const TaskPointer& pointer) {
    Task& task = *pointer;
    const auto times = task.probe.times();
    const std::int64_t now = base::monotonic_ns();
    task.has_ended = task.probe.is_gone();
    if (!times) return false;
    const bool has_run = *times != task.watch.times;
    const std::int64_t interval = now - (task.watch.polled_at_ns != 0 ? task.watch.polled_at_ns : task.start_ns);
    const bool has_slept = task.ledger && read_clocks(task, *times, now);
    if (!task.ledger) task.watch.times = *times;
    if (has_run) task.watch.has_run_at_ns = now;
    task.watch.polled_at_ns = now;
    task.seen(now, task.watch.times.cpu_ns);
    handle_missing_samples(pointer, now);

    // A helper thread that stays asleep, as most of MPI's do, is polled less and less often.
    const std::int64_t pause =
        !has_run    ? std::min(interval * 5 / 4, std::max(longest_poll_interval_ns, 20 * poll_interval_ns_))
        : has_slept ? 0
                    : 4 * poll_interval_ns_;
    task.watch.next_poll_ns = is_watched_closely(task) ? now : now + pause;
    return has_slept;
}

Place ThreadWatch::place_of(const Task& task, format::StackId stack) const {
    if (task.slot == nullptr) return {stack};
    return {stack, agents_->region_of(task.slot->region), task.slot->paused || task.slot->is_patching};
}

bool ThreadWatch::read_clocks(Task& task, SchedulerTimes times, std::int64_t now_ns) {
    Ledger& ledger = *task.ledger;
    Task::Watch& watch = task.watch;
    std::optional<std::uint64_t> sleeps = ledger.last().sleeps;
    if (!watch.sleeping_place || times != watch.times || times.turns == 0 || watch.is_in_team) {
        watch.is_in_team = false;
        const auto stack = sleeping_stack(task, now_ns, times);
        const auto state = task.probe.sleep_state();
        sleeps = state ? std::optional(state->sleeps) : std::nullopt;
        const bool asleep = !task.has_ended && (stack || (state && state->asleep));
        watch.sleeping_place =
            asleep ? std::optional(place_of(task, stack.value_or(format::empty_stack))) : std::nullopt;
        if (watch.sleeping_place && task.slot != nullptr) watch.sleeping_place->context = task.slot->context.see();
    }
    watch.times = times;

    // The ledger needs its readings in order of time, so first read the samples up to now.
    if (agents_ != nullptr) agents_->drain(task);
    if (task.has_ring) rings_.drain();
    const std::int64_t unread_ns = now_ns - ledger.last().time_ns;
    const bool runs_silently = times.cpu_ns > ledger.last().cpu_ns && unread_ns > 2 * sample_ns_ + longest_silence_ns;
    if (watch.sleeping_place) {
        ledger.read({now_ns, times.cpu_ns, sleeps, *watch.sleeping_place, true});
        // A truncated stack is not offered for system time: a nearby tick with a whole stack is the better choice.
        if (watch.is_sleeping_stack_whole) ledger.cpu.note_sleeping_place(now_ns, *watch.sleeping_place);
    } else if (runs_silently || unread_ns > longest_open_wait_ns) {
        // The clock of a running thread lags by up to a tick.
        ledger.read({now_ns - kernel_tick_ns(), times.cpu_ns, sleeps, place_of(task, format::empty_stack)});
    } else {
        ledger.count_sleeps(sleeps);
    }
    const std::int64_t slept_before_ns = ledger.off_cpu.slept_ns();
    ledger.off_cpu.settle(times.waiting_ns, poll_interval_ns_);
    return watch.sleeping_place || ledger.off_cpu.slept_ns() - slept_before_ns > poll_interval_ns_ / 4;
}

/// Returns nothing if the thread is not asleep, and the empty stack if it is but cannot be unwound. It updates `now_ns`
/// and `times`.
std::optional<format::StackId> ThreadWatch::sleeping_stack(Task& task, std::int64_t& now_ns, SchedulerTimes& times) {
    constexpr int most_attempts = 6;
    std::optional<format::StackId> found;
    if (times.turns == 0 || now_ns < log_.bounds().begin_ns - longest_poll_interval_ns) return found;
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
        const std::uint64_t turns = times.turns;
        const auto has_stayed = [&] {
            now_ns = base::monotonic_ns();
            times = task.probe.times().value_or(times);
            return times.turns == turns;
        };
        const auto place = task.probe.sleeping_place();
        if (place && place->sp == 0) task.has_ended = true;
        if (task.has_ended || (!place && !found)) break;
        found = format::empty_stack;
        if (!place) {
            has_stayed();
        } else if (const auto stack = walker_.walk_sleeping(task.process->space, task.tid, *place, has_stayed)) {
            const Stack joined = agents_ != nullptr ? agents_->teams().join(task, *stack, walker_) : *stack;
            task.watch.is_sleeping_stack_whole = joined.truncation == base::Truncation::none;
            return log_.stack_of(task, std::max(now_ns, log_.bounds().begin_ns),
                                 files_.label(task.process->pid, joined, place->call_argument, false));
        }
    }
    return found;
}

void ThreadWatch::handle_missing_samples(const TaskPointer& pointer, std::int64_t now_ns) {
    Task& task = *pointer;
    if (task.has_ring) return task.ledger ? rings_.catch_up(task) : void();
    const std::int64_t silence_ns = task.cpu_ns - task.last_report_cpu_ns;
    if (silence_ns < (is_without_agent(task) ? longest_unsampled_ns : longest_silence_ns + 2 * sample_ns_)) return;
    if (agents_ != nullptr && awaits_agent(task)) return;
    if (!task.ledger) return is_without_agent(task) ? void(rings_.attach(pointer)) : void();

    const auto ticks = task.probe.ticks();
    if (!ticks) return;
    if (!is_without_agent(task)) {
        // The agent may be silent only because the thread is in a long system call, so go by user time.
        if (!task.watch.ticks_at_silence) task.watch.ticks_at_silence = ticks;
        if (ticks->user_ns - task.watch.ticks_at_silence->user_ns < longest_silence_ns + sample_ns_) {
            if (task.ledger->cpu.open_ns() > longest_call_ns) write_off_unsampled(task, *ticks);
            return;
        }
    }
    if (agents_ != nullptr) agents_->close_event(task);
    task.ledger->read({now_ns, task.cpu_ns, std::nullopt, place_of(task, format::empty_stack)});
    if (!rings_.attach(pointer)) {
        const std::string program = present_program(task.process->pid);
        if (!program.empty() && program != task.program) tasks_.replace_program(task, now_ns, program);
    }
    write_off_unsampled(task, *ticks);
}

void ThreadWatch::write_off_unsampled(Task& task, const TickTimes& ticks) {
    const std::int64_t system_ns = ticks.system_ns - task.watch.ticks_at_silence.value_or(TickTimes()).system_ns;
    CpuLedger& cpu = task.ledger->cpu;
    cpu.write_off(format::SampleKind::lost, cpu.open_ns() - system_ns);
    cpu.write_off(format::SampleKind::system, INT64_MAX);
    task.watch.ticks_at_silence = ticks;
}

}  // namespace mpisample::record
