#include "record/sampling/ring_source.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "arch/cpu.hpp"
#include "base/clock.hpp"
#include "base/limits.hpp"
#include "record/sampling/rate.hpp"
#include "runtimes/containers.hpp"
#include "unwind/arch.hpp"

namespace mpisample::record {
namespace {

constexpr std::uint64_t smallest_ring_bytes = 16 << 10;
constexpr std::uint64_t thread_ring_bytes = 512 << 10;
constexpr std::uint64_t main_ring_bytes = 2 << 20;

bool runs_32_bits(const Task& task) {
    return is_32_bit(fmt::format("/proc/{}/exe", task.tid));
}

}  // namespace

std::uint64_t lockable_bytes(std::uint32_t local_ranks) {
    const auto pool = static_cast<std::uint64_t>(perf::kernel_setting("perf_event_mlock_kb", 516) * 1024 *
                                                 sysconf(_SC_NPROCESSORS_ONLN));
    return pool / std::max(local_ranks, 1U) + std::min(base::soft_limit(RLIMIT_MEMLOCK), std::uint64_t{1} << 40);
}

RingSource::RingSource(const Plan& plan, std::uint32_t local_ranks, TaskTable& tasks, SampleLog& log,
                       OutsideWalker& walker)
    : plan_(plan),
      attributes_(plan.event.attributes),
      stride_(plan.least_stride),
      lockable_bytes_(lockable_bytes(local_ranks)),
      tasks_(tasks),
      log_(log),
      walker_(walker) {
    if (!plan.kernel_allowed) attributes_.exclude_kernel = 1;
}

/// A ring takes at most two thirds of the lockable memory that is left, so that later threads get one too.
std::optional<perf::Ring> RingSource::open_ring(const Task& task, bool from_next_exec, bool is_for_32_bits) {
    perf_event_attr attributes = attributes_;
    attributes.sample_period = plan_.rate_at(stride_);
    attributes.disabled = attributes.enable_on_exec = from_next_exec ? 1 : 0;
    std::uint64_t left = lockable_bytes_;
    for (const Attached& other : attached_) left -= std::min(left, other.ring.size() + arch::page_size());
    const std::uint64_t largest = task.is_main() && plan_.engine == Engine::ring ? main_ring_bytes : thread_ring_bytes;
    const std::uint64_t smallest = std::max<std::uint64_t>(smallest_ring_bytes, arch::page_size());
    for (std::uint64_t size = std::clamp(std::bit_floor(left / 3 * 2), smallest, largest);; size /= 2) {
        auto ring = perf::Ring::open(attributes, unwind::perf_register_mask, task.tid, size, !is_for_32_bits);
        if (ring && size < perf::Ring::size_for_largest_copy && task.is_main() && plan_.engine == Engine::ring) {
            log_.note(
                "little memory could be locked, so deep stacks are truncated. Raise `ulimit -l`, or use the agent "
                "engine.");
        }
        if (ring || errno != ENOMEM || size == smallest) return ring;
    }
}

bool RingSource::attach(const TaskPointer& task, bool from_next_exec) {
    if (!plan_.perf_allowed) return false;
    const bool is_for_32_bits = from_next_exec ? plan_.command_is_32_bit : runs_32_bits(*task);
    auto ring = open_ring(*task, from_next_exec, is_for_32_bits);
    if (!ring) {
        const int error = errno;
        if (error != ESRCH && !runtimes::is_privileged_starter(process_name(task->process->pid))) {
            log_.warn("some threads are not sampled, and their time is counted as [lost]: " +
                      explain_thread_refusal(plan_, error));
        }
        return false;
    }
    const bool knows_code = std::any_of(attached_.begin(), attached_.end(),
                                        [&](const Attached& other) { return other.task->process == task->process; });
    if (!knows_code && !from_next_exec) {
        task->process->space.reload();
        const std::string program = present_program(task->process->pid);
        if (!program.empty() && program != task->program) tasks_.replace_program(*task, base::monotonic_ns(), program);
    }
    const std::int64_t cpu_ns = task->probe.times().value_or(SchedulerTimes()).cpu_ns;
    attached_.emplace_back(task, std::move(*ring), plan_, stride_).clock_offset_ns = cpu_ns;
    attached_.back().is_for_32_bits = is_for_32_bits;
    if (task->ledger) task->ledger->cpu.restart_event();
    task->has_ring = true;
    return true;
}

void RingSource::detach(Task& task, std::int64_t time_ns) {
    if (!task.has_ring) return;
    drain_until(time_ns);
    attached_.remove_if([&](const Attached& attached) { return attached.task.get() == &task; });
    task.has_ring = false;
}

void RingSource::add_descriptors(std::vector<pollfd>& descriptors) const {
    for (const Attached& attached : attached_) descriptors.push_back({attached.ring.fd(), POLLIN, 0});
}

void RingSource::note_hangups(std::span<const pollfd> descriptors) {
    auto descriptor = descriptors.begin();
    for (Attached& attached : attached_) {
        if ((descriptor++->revents & POLLHUP) != 0) note_end_of_event(attached);
    }
}

/// The end of an event need not be the end of its thread: the kernel also ends it at a set-id exec. That thread gets a
/// new ring once it has dropped its privilege, as when a container runtime goes on to start the program.
void RingSource::note_end_of_event(Attached& attached) {
    attached.has_event_ended = true;
    attached.task->has_ended |= attached.task->probe.is_exiting();
}

/// Merges all rings in order of time, since one thread's dlopen changes what another's addresses mean.
void RingSource::drain_until(std::int64_t time_ns) {
    for (Attached& attached : attached_) {
        if (attached.ring.front_time()) attached.overflowed = attached.ring.is_full();
    }
    for (;;) {
        Attached* oldest = nullptr;
        std::int64_t oldest_ns = time_ns;
        for (Attached& attached : attached_) {
            const auto front_ns = attached.ring.front_time();
            if (!front_ns || *front_ns > oldest_ns) continue;
            oldest = &attached;
            oldest_ns = *front_ns;
        }
        if (oldest == nullptr) return;
        std::visit([&](const auto& record) { take(*oldest, oldest_ns, record); }, oldest->ring.front());
        oldest->ring.pop();
    }
}

void RingSource::keep_rate(std::uint32_t stride, std::int64_t now_ns) {
    stride_ = stride;
    for (Attached& attached : attached_) {
        attached.event.review(*attached.task, now_ns, log_);
        attached.event.raise_stride(*attached.task, stride);
    }
}

Missed RingSource::missed_by(const Attached& attached) const {
    const bool is_lossless = !attached.overflowed && !attached.throttled_at_ns && !attached.has_missed_samples;
    return attributes_.exclude_kernel != 0 && is_lossless ? Missed::system : Missed::lost;
}

void RingSource::write_off(Attached& attached, std::int64_t kept_ns) {
    CpuLedger& cpu = attached.task->ledger->cpu;
    cpu.write_off(missed_by(attached) == Missed::system ? format::SampleKind::system : format::SampleKind::lost,
                  cpu.open_ns() - kept_ns);
}

void RingSource::catch_up(Task& task) {
    const auto attached = std::ranges::find(attached_, &task, [](const Attached& each) { return each.task.get(); });
    if (attached == attached_.end()) return;
    // The event also counts time that interrupts or a hypervisor took, so pull the offset back to the thread's real
    // clock. Allow one tick, by which the clock of a running thread can lag.
    if (task.watch.times.turns != 0 && attached->counted_at_ns <= task.watch.polled_at_ns) {
        attached->clock_offset_ns =
            std::min(attached->clock_offset_ns, task.watch.times.cpu_ns + kernel_tick_ns() - attached->counted_ns);
    }
    const std::int64_t interval_ns = plan_.interval_ns(attached->event.stride());
    if (task.ledger->cpu.open_ns() > interval_ns + 10 * base::ns_per_ms) write_off(*attached, interval_ns);
}

void RingSource::renew_after_exec() {
    std::vector<TaskPointer> changed;
    for (const Attached& attached : attached_) {
        if (attached.has_changed_width && !attached.task->has_ended) changed.push_back(attached.task);
    }
    for (const TaskPointer& task : changed) {
        detach(*task, base::monotonic_ns());
        attach(task);
    }
}

void RingSource::drain() {
    drain_until(base::monotonic_ns());
    renew_after_exec();
    attached_.remove_if([&](Attached& attached) {
        Task& task = *attached.task;
        if (!(task.has_ended || attached.has_event_ended) || attached.ring.front_time()) return false;
        attached.event.review(task, task.alive_at_ns, log_);
        if (task.ledger) {
            const auto count = static_cast<std::int64_t>(perf::read_total(attached.ring.fd()).count);
            task.seen(0, std::min(attached.clock_offset_ns + count,
                                  task.probe.times().value_or(SchedulerTimes{INT64_MAX}).cpu_ns));
            task.ledger->read({task.alive_at_ns, task.cpu_ns, std::nullopt, {}});
            write_off(attached, 0);
        }
        task.has_ring = false;
        return true;
    });
}

format::StackId RingSource::stack_of(Attached& from, std::int64_t time_ns, const perf::SampleRecord& sample) {
    Task& task = *from.task;
    // Between an exec and its first mapping, the registers are still those of the old program.
    if (sample.user_registers == nullptr || from.awaits_program)
        return log_.stack_of(task, time_ns, {{}, base::Truncation::no_user_stack}, sample.kernel_frames);
    const unwind::Registers registers = unwind::registers_from_perf(sample.user_registers);
    const Stack top = walker_.walk_copy(task.process->space, registers, sample.stack, unwind::shallow_steps);
    if (top.truncation != base::Truncation::too_deep) return log_.stack_of(task, time_ns, top, sample.kernel_frames);

    const auto activity = sample.kernel_frames.empty() ? unwind::Activity::user_code : unwind::Activity::kernel;
    format::StackId& last_deep = from.deep_stacks[static_cast<std::size_t>(activity)];
    if (from.depth_budget.repeats_last(activity, time_ns)) return last_deep;
    const std::int64_t start_ns = base::clock_ns(CLOCK_THREAD_CPUTIME_ID), cost_before_ns = log_.stack_cost_ns();
    const Stack whole = walker_.walk_copy(task.process->space, registers, sample.stack);
    const std::int64_t walk_ns = base::clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    last_deep = log_.stack_of(task, time_ns, whole, sample.kernel_frames);
    from.depth_budget.spend(walk_ns + log_.stack_cost_ns() - cost_before_ns,
                            task.ledger ? from.counted_ns : task.cpu_ns);
    return last_deep;
}

void RingSource::take(Attached& from, std::int64_t time_ns, const perf::SampleRecord& sample) {
    Task& task = *from.task;
    task.seen(time_ns, 0);
    from.event.note_sample();
    const Place place{stack_of(from, time_ns, sample)};
    if (!task.ledger) {
        const std::uint64_t weight = attributes_.freq != 0 ? sample.period : from.event.stride();
        return log_.add(task, time_ns, format::SampleKind::running, weight, place);
    }
    log_.note_rate({format::Trigger::perf_event, plan_.interval_ns(from.event.stride())});
    // Some kernels leave the time in which the event was throttled out of its count.
    const auto counted_ns = static_cast<std::int64_t>(sample.count);
    const std::int64_t uncounted_ns = time_ns - std::exchange(from.counted_at_ns, time_ns) -
                                      (counted_ns - std::exchange(from.counted_ns, counted_ns));
    from.clock_offset_ns += std::clamp<std::int64_t>(uncounted_ns, 0, std::exchange(from.throttled_ns, 0));
    task.ledger->read({time_ns, from.clock_offset_ns + from.counted_ns, std::nullopt, place});
    task.ledger->cpu.account({channel::Cause::event, time_ns, place, plan_.interval_ns(from.event.stride())},
                             missed_by(from));
    from.has_missed_samples = false;
}

void RingSource::take(Attached& from, std::int64_t time_ns, const perf::ThrottleRecord& throttle) {
    // A throttled event restarts at the next tick or when the thread next runs, so it missed at most a tick of CPU
    // time.
    const std::int64_t stopped_ns = std::min(time_ns - from.throttled_at_ns.value_or(time_ns), kernel_tick_ns());
    from.event.note_throttled(stopped_ns);
    from.throttled_ns += stopped_ns;
    from.throttled_at_ns = throttle.stopped ? std::optional(time_ns) : std::nullopt;
    from.has_missed_samples = !throttle.stopped;
    log_.note("the kernel throttled the event, and what it missed is counted as [lost]. Lower -F.");
}

void RingSource::take(Attached& from, std::int64_t time_ns, const perf::MapRecord& map) {
    Task& task = *from.task;
    task.process->space.map({map.start, map.start + map.size, map.offset, map.inode, std::string(map.path)});
    if (map.inode == 0 || !std::exchange(from.awaits_program, false)) return;
    if (const std::string program = file_name(map.path); program != task.program)
        tasks_.replace_program(task, time_ns, program);
}

void RingSource::take(Attached& from, std::int64_t time_ns, const perf::ForkRecord& fork) {
    TaskPointer task = tasks_.find(fork.tid);
    if (!task || (task->is_closed && task->alive_at_ns < time_ns))
        task = tasks_.add(fork.pid, fork.tid, time_ns, from.task->program);
    if (task->has_ended || task->has_ring || task->slot != nullptr || !attach(task) || !task->ledger) return;
    task->ledger->read({base::monotonic_ns(), attached_.back().clock_offset_ns, std::nullopt, {}});
    task->ledger->cpu.write_off(format::SampleKind::lost, INT64_MAX);
}

void RingSource::take(Attached& from, std::int64_t time_ns, const perf::LostRecord& lost) {
    Task& task = *from.task;
    task.process->space.reload();  // The lost records may include mmap records.
    if (attributes_.freq != 0)
        return log_.note("the ring overflowed, so some events are missing. Use -c to have them counted.");
    if (!task.ledger) log_.add(task, time_ns, format::SampleKind::lost, lost.count * from.event.stride());
    from.has_missed_samples = true;
}

void RingSource::take(Attached& from, std::int64_t /*time_ns*/, const perf::ExecRecord& /*exec*/) {
    from.task->process->space.clear();
    from.awaits_program = true;
    from.has_changed_width = runs_32_bits(*from.task) != from.is_for_32_bits;
}

void RingSource::take(Attached& from, std::int64_t time_ns, const perf::ExitRecord& /*exit*/) {
    from.task->seen(time_ns, 0);
    note_end_of_event(from);
}

}  // namespace mpisample::record
