#include "mpisample/record/agent_source.hpp"

#include <algorithm>

namespace mpisample::record {

AgentSource::AgentSource(const Plan& plan, AgentChannel& channel, TaskTable& tasks, SampleLog& log,
                         ModuleCatalog& catalog, RingSource& rings, RegionLookup region_of)
    : plan_(plan),
      shared_(channel.shared()),
      slot_count_(channel.slot_count()),
      ticks_see_kernel_(kernel_defers_timers()),
      tasks_(tasks),
      log_(log),
      catalog_(catalog),
      rings_(rings),
      region_of_(std::move(region_of)),
      modules_(channel::max_modules) {
    shared_.settings.begin_ns = log.bounds().begin_ns;
}

bool AgentSource::drain() {
    using channel::SlotState;
    bool filling = false;
    std::vector<std::pair<std::uint32_t, std::uint32_t>> newcomers;
    const std::uint32_t touched = std::min(shared_.slots_touched.load(), slot_count_);
    for (std::uint32_t slot = 0; slot < touched; ++slot) {
        const SlotState state = shared_.slots[slot].state.load(std::memory_order_acquire);
        if (state != SlotState::live && state != SlotState::ended) continue;
        const auto link = links_.find(slot);
        if (link == links_.end()) {
            newcomers.emplace_back(shared_.slots[slot].serial, slot);
            continue;
        }
        filling |= link->second.queue.words_waiting() > channel::queue_words / 8;
        read_reports(link->second);
        Task& task = *link->second.task;
        if (state == SlotState::ended) task.has_ended = true;
        if (task.has_ended) release(slot);
    }
    // One thread may have gone through several execs.
    std::sort(newcomers.begin(), newcomers.end());
    for (const auto& [serial, slot] : newcomers) greet(slot);

    if (const int error = shared_.perf_error.exchange(0)) {
        log_.warn("some threads are sampled with CPU timers, which are coarser: " +
                  perf::explain_refusal(plan_.event, error));
    }
    return filling || newcomers.size() > slot_count_ / 8;
}

void AgentSource::greet(std::uint32_t number) {
    const channel::Slot& slot = shared_.slots[number];
    const std::string program = file_name(catalog_[module_in_catalog(slot.program, slot.pid)].description.path);
    TaskPointer task = tasks_.find(slot.tid);
    if (task && task->slot != nullptr) {
        const auto earlier = static_cast<std::uint32_t>(task->slot - shared_.slots.data());
        read_reports(links_.at(earlier));
        release(earlier);
        tasks_.replace_program(*task, slot.start_ns, program);
    }
    if (!task || task->is_closed || task->process->pid != slot.pid) {
        task = tasks_.add(slot.pid, slot.tid, slot.start_ns - slot.start_cpu_ns, program);
    }
    rings_.detach(*task, slot.start_ns);
    if (task->program != program) tasks_.replace_program(*task, slot.start_ns, program);
    task->slot = &slot;
    task->cpu_ns = task->last_report_cpu_ns = slot.start_cpu_ns;
    task->seen(slot.start_ns, 0);
    task->watch.ticks_at_silence.reset();
    threads_[slot.serial] = log_.thread_of(*task);
    if (plan_.period_ns != 0) {
        log_.add_written_off(*task, slot.start_ns, task->cpu.begin_reports(slot.start_cpu_ns, slot.start_user_ns));
    }
    Link& link = links_[number] = {task, channel::Queue(shared_, number),
                                   std::make_unique_for_overwrite<base::PackedFrame[]>(base::max_stack_depth)};
    read_reports(link);
}

void AgentSource::read_reports(Link& link) {
    for (channel::Report report; link.queue.pop(report, {link.frames.get(), base::max_stack_depth}, link.depth);) {
        for (std::uint32_t i = report.kept; i < link.depth; ++i)
            link.frames[i] = in_catalog(link.frames[i], link.task->process->pid);
        take(link, report);
    }
}

void AgentSource::take(Link& link, const channel::Report& report) {
    using channel::Cause;
    using format::SampleKind;
    Task& task = *link.task;
    rings_.detach(task, report.time_ns);
    task.seen(report.time_ns, report.cpu_ns);
    task.last_report_cpu_ns = report.cpu_ns;
    task.watch.ticks_at_silence.reset();
    const Charges charges = plan_.period_ns != 0 ? task.cpu.account(report, task.slot->uses_timer, ticks_see_kernel_)
                                                 : Charges{report.cause == Cause::event ? 1U : 0U, 0, report.dropped};
    const bool yielded = report.cause == Cause::yielded;
    const std::uint64_t weight = yielded ? task.off_cpu.charge_preempted(report.yielded_ns) : charges.at_stack;
    if (report.paused) return log_.note("the program paused the recording, and that time is left out.");
    log_.add_written_off(task, report.time_ns, charges);
    if (weight == 0) return;
    const SampleKind kind = yielded                              ? SampleKind::preempted
                            : report.cause == Cause::kernel_tick ? SampleKind::system
                                                                 : SampleKind::running;
    const format::StackId stack =
        log_.stack_of(task, report.time_ns, {{link.frames.get(), link.depth}, report.truncation});
    log_.add(task, report.time_ns, kind, weight, stack, region_of_(report.region));
}

void AgentSource::release(std::uint32_t number) {
    Task& task = *links_.at(number).task;
    if (task.has_ended && !task.has_ring) tasks_.close(task);
    task.slot = nullptr;
    links_.erase(number);
    channel::Slot& slot = shared_.slots[number];
    slot.written = slot.read = 0;
    slot.state.store(channel::SlotState::free, std::memory_order_release);
}

std::optional<format::ThreadId> AgentSource::thread_of(std::uint32_t serial) {
    if (!threads_.contains(serial)) drain();
    const auto found = threads_.find(serial);
    return found == threads_.end() ? std::nullopt : std::optional(found->second);
}

std::uint32_t AgentSource::module_in_catalog(std::uint32_t number, pid_t pid) {
    if (number >= channel::max_modules) return ModuleCatalog::anonymous;
    const channel::ModuleEntry& entry = shared_.modules[number];
    if (modules_[number] == 0 && entry.ready.load(std::memory_order_acquire)) {
        KnownModule& module = catalog_.from_agent(entry, pid);
        module.description.load_bias = entry.bias;
        modules_[number] = static_cast<std::uint16_t>(module.number);
    }
    return modules_[number];
}

base::PackedFrame AgentSource::in_catalog(base::PackedFrame frame, pid_t pid) {
    return {module_in_catalog(frame.module(), pid), frame.address()};
}

}  // namespace mpisample::record
