#include "record/sampling/agent_source.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "record/sampling/pid_namespaces.hpp"
#include "record/sampling/rate.hpp"

namespace mpisample::record {
namespace {

/// Validates times from the channel, which the program can overwrite. `limit_ns` is a little more than any clock can
/// have reached.
bool are_plausible(std::initializer_list<std::int64_t> times_ns, std::int64_t limit_ns) {
    return std::ranges::all_of(times_ns, [&](std::int64_t ns) { return ns >= 0 && ns <= limit_ns; });
}

bool is_gone(pid_t pid, pid_t tid) {
    return syscall(SYS_tgkill, pid, tid, 0) != 0 && errno != EPERM;
}

}  // namespace

AgentSource::AgentSource(const Plan& plan, AgentChannel& channel, TaskTable& tasks, SampleLog& log,
                         AgentModules& modules, RingSource& rings, FileCalls& files, calls::Collector& calls)
    : plan_(plan),
      channel_(channel),
      shared_(channel.shared()),
      stride_(plan.least_stride),
      tick_ns_(kernel_tick_ns()),
      missed_(plan.timers_defer ? Missed::system_for_timer : Missed::system),
      tasks_(tasks),
      log_(log),
      modules_(modules),
      rings_(rings),
      files_(files),
      calls_(calls) {
    shared_.settings.begin_ns = log.bounds().begin_ns;
}

bool AgentSource::drain() {
    using channel::SlotState;
    rules_.answer();
    std::vector<std::pair<std::int64_t, std::uint32_t>> newcomers;
    const std::uint32_t touched = std::min(shared_.slots_touched.load(), channel_.slot_count());
    for (std::uint32_t slot = 0; slot < touched; ++slot) {
        const SlotState state = shared_.slots[slot].state.load(std::memory_order_acquire);
        if (state != SlotState::live && state != SlotState::ended) continue;
        if (links_.contains(slot)) {
            follow(slot);
        } else {
            newcomers.emplace_back(shared_.slots[slot].start_ns, slot);
        }
    }
    // Take them in order of start, since one thread may have claimed several slots in a chain of execs.
    std::sort(newcomers.begin(), newcomers.end());
    for (const auto& [start_ns, slot] : newcomers) {
        if (!discard_if_brief(slot)) attach_slot(slot);
    }
    return newcomers.size() > channel_.slot_count() / 8;
}

void AgentSource::follow(std::uint32_t number) {
    const channel::Slot& slot = shared_.slots[number];
    Link& link = links_.at(number);
    if (const TaskPointer task = link.task) {
        const bool has_ended = slot.state.load(std::memory_order_acquire) == channel::SlotState::ended;
        read_reports(link);
        if (!has_ended) return task->has_ended ? release(number) : serve(number);
        if (const channel::Report last = slot.last_report; last.cause == channel::Cause::thread_end) {
            link.depth = 0;
            take(link, last);
        }
        task->has_ended = true;
        end_sampling(number);
    }
    if (is_gone(link.pid, link.tid)) release(number);
}

std::uint32_t AgentSource::number_of(const Task& task) const {
    return static_cast<std::uint32_t>(task.slot - shared_.slots.data());
}

void AgentSource::drain(const Task& task) {
    if (task.slot != nullptr) read_reports(links_.at(number_of(task)));
}

void AgentSource::keep_rate(std::uint32_t stride, std::int64_t now_ns) {
    for (auto& [number, link] : links_) {
        if (!link.event) continue;
        link.event->review(*link.task, now_ns, log_);
        if (stride == stride_) continue;
        read_reports(link);
        link.event->raise_stride(*link.task, stride);
    }
    stride_ = stride;
    shared_.interval_ns = plan_.interval_ns(stride);
}

std::int64_t AgentSource::timer_interval_ns() const {
    return std::max(tick_ns_, plan_.interval_ns(stride_));
}

void AgentSource::serve(std::uint32_t number) {
    using channel::EventRequest;
    using channel::EventState;
    channel::Slot& slot = shared_.slots[number];
    Link& link = links_.at(number);
    const EventRequest event_request = slot.event_request;
    if (link.event && event_request == EventRequest::none) return close_event(number, EventState::none);
    if (link.event || event_request == EventRequest::none || slot.event == EventState::refused) return;
    // Open the event unasked after two timer intervals: a thread that runs in short bursts may not get a tick for long.
    if (event_request == EventRequest::if_long_lived && base::monotonic_ns() - slot.start_ns < 2 * timer_interval_ns())
        return;
    slot.event = EventState::opening;
    if (slot.event_request == EventRequest::none) return AgentChannel::answer(slot, EventState::none);

    perf_event_attr attributes = plan_.event.attributes;
    attributes.sample_period = plan_.rate_at(stride_);
    if (!plan_.counters.empty()) CounterGroup::prepare_leader(attributes);
    Task& task = *link.task;
    link.descriptor = perf::open_signalling_event(attributes, task.tid, channel::sampling_signal);
    const int error = errno;
    // Check that the thread still exists, since its id may have been reused by another process.
    if (link.descriptor && task.probe.times()) {
        link.event.emplace(plan_, link.descriptor, stride_);
        if (!plan_.counters.empty())
            link.counters = CounterGroup::open(plan_, link.descriptor.get(), task, log_, counter_metrics_);
        if (task.ledger) task.ledger->cpu.restart_event();
        return AgentChannel::answer(slot, EventState::open);
    }
    if (!link.descriptor && error != ESRCH && task.probe.times()) {
        log_.warn((task.ledger ? "some threads are sampled " + explain_timers() : "some threads are not sampled") +
                  ": " + explain_thread_refusal(plan_, error));
        link.is_refused = true;
    }
    close_event(number, EventState::refused);
}

void AgentSource::close_event(std::uint32_t number, channel::EventState answer) {
    Link& link = links_.at(number);
    if (link.event) link.event->review(*link.task, link.task->alive_at_ns, log_);
    if (link.counters) {
        read_reports(link);
        std::exchange(link.counters, nullptr)->finish();
    }
    link.descriptor = {};
    read_reports(link);
    link.event.reset();
    AgentChannel::answer(shared_.slots[number], answer);
}

void AgentSource::close_event(const Task& task) {
    if (task.slot == nullptr) return;
    shared_.slots[number_of(task)].event_request = channel::EventRequest::none;
    close_event(number_of(task), channel::EventState::none);
}

void AgentSource::close_events() {
    for (const auto& [number, link] : links_) close_event(number, channel::EventState::refused);
}

/// Frees the slot of a thread that came and went within a quarter of a period, with no sample and no traced call, and
/// returns true if it did. Such a thread has nothing to put into the file, and setting up a Task would cost as much as
/// its whole life did.
bool AgentSource::discard_if_brief(std::uint32_t number) {
    const channel::Slot& slot = shared_.slots[number];
    if (slot.state.load(std::memory_order_acquire) != channel::SlotState::ended) return false;
    const channel::Report last = slot.last_report;
    const bool is_brief = last.cause == channel::Cause::thread_end &&
                          are_plausible({slot.start_ns, last.time_ns}, INT64_MAX) &&
                          are_plausible({last.time_ns - slot.start_ns, last.cpu_ns}, plan_.period_ns / 4);
    if (!is_brief || slot.has_reported) return false;
    const auto [pid, tid] = outer_ids(shared_, slot);
    if (tasks_.find(tid) || !is_gone(pid, tid) || slot.has_calls) return false;
    tasks_.count_brief_thread(pid, last.cpu_ns);
    free_slot(number);
    return true;
}

void AgentSource::attach_slot(std::uint32_t number) {
    const channel::Slot& slot = shared_.slots[number];
    if (!are_plausible({slot.start_ns, slot.start_cpu_ns, slot.start_user_ns},
                       base::monotonic_ns() + base::ns_per_second))
        return;
    const auto [pid, tid] = outer_ids(shared_, slot);
    const std::string program = file_name(modules_.find(slot.program, pid).description.path);
    TaskPointer task = tasks_.find(tid);
    if (task && task->slot != nullptr) {
        drain(*task);
        release(number_of(*task));
        tasks_.replace_program(*task, slot.start_ns, program);
    }
    if (!task || task->is_closed || task->process->pid != pid) {
        task = tasks_.add(pid, tid, slot.start_ns - slot.start_cpu_ns, program);
    }
    const bool had_ring = task->has_ring;
    rings_.detach(*task, slot.start_ns);
    if (task->program != program) tasks_.replace_program(*task, slot.start_ns, program);
    task->slot = &slot;
    task->cpu_ns = task->last_report_cpu_ns = slot.start_cpu_ns;
    task->seen(slot.start_ns, 0);
    task->watch.ticks_at_silence.reset();
    task->watch.ticks_at_start.reset();
    // It was found without the slot, so it lacks the context and the OpenMP region.
    task->watch.sleeping_place.reset();
    const format::ThreadId thread = log_.thread_of(*task);
    if (task->ledger) begin_accounts(*task, slot, had_ring);
    links_[number] = {task,
                      pid,
                      tid,
                      thread,
                      channel::Queue(&channel_.queue(number)),
                      std::make_unique_for_overwrite<base::PackedFrame[]>(base::max_stack_depth)};
    follow(number);
}

void AgentSource::begin_accounts(Task& task, const channel::Slot& slot, bool had_ring) {
    using format::SampleKind;
    Ledger& ledger = *task.ledger;
    ledger.read({slot.start_ns, slot.start_cpu_ns, slot.start_sleeps, {}});
    if (slot.start_cpu_ns < ledger.last().cpu_ns && slot.start_ns == ledger.last().time_ns)
        ledger.set_clock(slot.start_cpu_ns);
    if (slot.linker_entry.address() != 0 && !had_ring) {
        const base::PackedFrame entry = modules_.in_catalog(slot.linker_entry, task.process->pid);
        ledger.cpu.write_off(SampleKind::starting, INT64_MAX, log_.stack_of(task, slot.start_ns, {{&entry, 1}}));
    }
    ledger.cpu.write_off(SampleKind::lost, slot.start_user_ns - ledger.written_ns(SampleKind::running) -
                                               ledger.written_ns(SampleKind::lost));
    ledger.cpu.write_off(SampleKind::system, INT64_MAX);
    ledger.cpu.begin_samples(timer_interval_ns());
}

void AgentSource::read_reports(Link& link) {
    if (!link.task) return;
    for (channel::Report report; link.queue.pop(report, {link.frames.get(), base::max_stack_depth}, link.depth);) {
        for (std::uint32_t i = report.kept; i < link.depth; ++i)
            link.frames[i] = modules_.in_catalog(link.frames[i], link.task->process->pid);
        take(link, report);
    }
}

Place AgentSource::place_of(Link& link, const channel::Report& report) {
    Place& last_deep = link.deep_places[static_cast<std::size_t>(channel::activity_of(report.cause))];
    if (report.depth == channel::Depth::deep_unread) return last_deep;
    const std::int64_t cost_before_ns = log_.stack_cost_ns();
    const Stack stack =
        files_.label(link.pid, {{link.frames.get(), link.depth}, report.truncation}, report.call_argument, true);
    const Place place{log_.stack_of(*link.task, report.time_ns, stack), region_of(report.region), report.paused,
                      report.context, report.cause == channel::Cause::kernel_tick && report.call_argument < 0};
    if (report.depth == channel::Depth::deep) {
        last_deep = place;
        shared_.slots[number_of(*link.task)].depth_cost_ns += log_.stack_cost_ns() - cost_before_ns;
    }
    return place;
}

void AgentSource::take(Link& link, const channel::Report& report) {
    using channel::Cause;
    using format::SampleKind;
    Task& task = *link.task;
    const std::int64_t limit_ns = base::monotonic_ns() + base::ns_per_second;
    if (!are_plausible({report.time_ns}, limit_ns) ||
        !are_plausible(
            {report.cpu_ns - task.slot->start_cpu_ns, report.system_ns, report.yielded_ns, report.yields_cost_ns},
            limit_ns - task.start_ns))
        return;
    rings_.detach(task, report.time_ns);
    task.seen(report.time_ns, report.cpu_ns);
    task.last_report_cpu_ns = report.cpu_ns;
    task.watch.ticks_at_silence.reset();
    if (report.paused) log_.note("the program paused the recording, and that time is left out.");
    if (!report.paused) tasks_.count_openmp_regions(report.openmp_regions);
    const Place place = place_of(link, report);
    const std::uint32_t stride = link.event ? link.event->stride() : stride_;
    if (link.counters) link.counters->take(report, place, plan_.interval_ns(stride));
    if (link.event && report.cause == Cause::event) link.event->note_sample();
    if (!task.ledger) {
        if (report.paused) return;
        log_.add(task, report.time_ns, SampleKind::lost, std::uint64_t{report.dropped} * stride);
        if (report.cause == Cause::event) log_.add(task, report.time_ns, SampleKind::running, stride, place);
        return;
    }
    if (report.cause == Cause::event) log_.note_rate({format::Trigger::perf_event, plan_.interval_ns(stride)});
    if ((report.cause == Cause::user_tick || report.cause == Cause::kernel_tick) &&
        (link.is_refused || !plan_.perf_allowed))
        log_.note_rate({format::Trigger::cpu_timer, timer_interval_ns()});
    const auto sleeps = report.has_sleeps ? std::optional(report.sleeps) : std::nullopt;
    task.ledger->read({report.time_ns, report.cpu_ns, sleeps, place, false, report.yielded_ns});
    if (report.cause == Cause::yielded) task.ledger->cpu.note_switches(report.time_ns, place, report.yields_cost_ns);
    const bool has_event = link.event || report.cause == Cause::event;
    task.ledger->cpu.account({report.cause, report.time_ns, place, has_event ? plan_.interval_ns(stride) : 0,
                              std::clamp(report.tick_ns, tick_ns_, std::max(timer_interval_ns(), base::ns_per_second)),
                              report.system_ns, report.dropped, report.user_ns, report.overrun},
                             missed_);
}

void AgentSource::end_sampling(std::uint32_t number) {
    Task& task = *links_.at(number).task;
    close_event(number, channel::EventState::none);
    if (task.has_ended && !task.has_ring) tasks_.close(task);
    task.slot = nullptr;
    links_.at(number).task = nullptr;
}

void AgentSource::release(std::uint32_t number) {
    Link& link = links_.at(number);
    if (link.task) end_sampling(number);
    follow_calls(number, link);
    if (link.calls) calls_.retire(*link.calls);
    links_.erase(number);
    channel_.queue(number).written = channel_.queue(number).read = 0;
    free_slot(number);
}

void AgentSource::free_slot(std::uint32_t number) {
    channel::Slot& slot = shared_.slots[number];
    const bool is_blank =
        !slot.has_calls.exchange(false) || channel_.blank(channel::calls_part(channel_.slot_count(), number));
    slot.event_request = channel::EventRequest::none;
    slot.in_exec = false;
    slot.outer = {};
    slot.state.store(is_blank ? channel::SlotState::free : channel::SlotState::claimed, std::memory_order_release);
}

void AgentSource::follow_calls(std::uint32_t number, Link& link) {
    if (!link.calls && shared_.slots[number].has_calls) link.calls = calls_.follow(number, link.thread);
}

bool AgentSource::drain_calls() {
    calls_.poll();
    bool filling = false;
    for (auto& [number, link] : links_) {
        follow_calls(number, link);
        if (link.calls) filling |= link.calls->drain(false, log_.is_full()) > channel::shared::ring_cells / 32;
    }
    return filling;
}

void AgentSource::flush_calls(bool last) {
    std::vector<calls::ThreadCollector*> threads;
    for (auto& [number, link] : links_) {
        follow_calls(number, link);
        if (link.calls) threads.push_back(link.calls.get());
    }
    calls_.flush(threads, last);
}

}  // namespace mpisample::record
