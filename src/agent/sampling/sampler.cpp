// Takes one sample in the signal handler: finds out what triggered it, unwinds the stack, and sends a channel::Report.
//
// A system call costs a large part of a sample, so the thread's clocks and counters are read only when the wrapper
// needs them to account for the time since the previous report (see record/sampling/ledger.hpp).

#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "agent/process/process.hpp"
#include "agent/process/services.hpp"
#include "agent/sampling/sampled_thread.hpp"
#include "agent/sampling/signals.hpp"
#include "agent/stacks/openmp_regions.hpp"
#include "agent/stacks/sample_work.hpp"
#include "agent/stacks/supplements.hpp"
#include "agent/stacks/team_stack.hpp"
#include "arch/cpu.hpp"
#include "arch/signal_context.hpp"
#include "arch/system_call.hpp"
#include "base/clock.hpp"
#include "unwind/initial_stack.hpp"

extern "C" void* __libc_stack_end;

namespace mpisample::agent {
namespace {

/// After this much CPU time without a report, the wrapper needs to know how much of it was system time.
constexpr std::int64_t long_silence_ns = 8 * base::ns_per_ms;

/// After this long off-CPU, the wrapper needs to know whether the thread slept or was preempted.
constexpr std::int64_t long_gap_ns = 250'000;

constexpr std::uint32_t most_inferred_clocks = 8;

/// A sched_yield that returns sooner than this has kept the CPU, or was only slowed by a sample.
constexpr std::int64_t shortest_real_yield_ns = 50'000;

/// The memory that unwind::walk reads, for the agent's own process.
class OwnMemory {
public:
    static constexpr std::uint32_t anonymous_module = channel::anonymous_module;

    /// The stack between `sp` and its top is read directly. Any other address, as on a coroutine's stack, is first
    /// checked to be readable.
    OwnMemory(CodeMap& code, SampleWork& work, std::uintptr_t sp, std::uintptr_t stack_top, std::size_t stack_size)
        : code_map_(code), work_(work) {
        if (stack_top - sp < stack_size) {
            live_start_ = sp;
            live_size_ = stack_top - sp;
        }
    }

    bool find_code(std::uint64_t pc, unwind::Code& code) const { return code_map_.find(pc, code); }

    bool take_steps(std::int32_t steps) { return work_.take_steps(steps); }

    auto find_supplement(base::PackedFrame frame) const { return agent::find_supplement(frame, may_wait_for_rules); }
    bool may_wait_for_rules = true;

    static std::uint64_t true_return_address(std::uint64_t slot, std::uint64_t value) {
        return hooks::true_return_address(slot, value);
    }

    static bool is_outermost(std::uint64_t sp) {
        return unwind::is_initial_stack_pointer(sp, reinterpret_cast<std::uintptr_t>(__libc_stack_end));
    }

    bool read(std::uint64_t address, std::uint64_t& value) {
        if (address - live_start_ >= live_size_ && !probe(address)) return false;
        std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
        return true;
    }

    static base::Truncation read_failure() { return base::Truncation::unreadable_stack; }

    std::uint64_t* stack_pointers = nullptr;

private:
    bool probe(std::uint64_t address) {
        if (probed_page_ != 0 && address - probed_page_ <= arch::smallest_page_size - sizeof address) return true;
        take_steps(SampleWork::system_call_steps);
        if (!is_readable(address)) return false;
        probed_page_ = address & -arch::smallest_page_size;
        return true;
    }

    CodeMap& code_map_;
    SampleWork& work_;
    std::uintptr_t live_start_ = 0;
    std::size_t live_size_ = 0;
    std::uint64_t probed_page_ = 0;
};

/// Also records the stack address of each return address that the walk reads.
class SlotNotingMemory : public OwnMemory {
public:
    static constexpr std::size_t most_frames = 32;

    using OwnMemory::OwnMemory;

    /// Skips a return address that we have replaced with a thunk's, which is of no use for recognising the callers.
    std::uint64_t true_return_address(std::uint64_t slot, std::uint64_t value) {
        const std::uint64_t real = OwnMemory::true_return_address(slot, value);
        if (real == value && slot_count < most_frames) slots[slot_count++] = slot;
        return real;
    }

    std::uint64_t slots[most_frames] = {};
    std::size_t slot_count = 0;
};

rusage own_usage() {
    rusage usage{};
    system_call(SYS_getrusage, RUSAGE_THREAD, &usage);
    return usage;
}

}  // namespace

/// Returns nothing if the signal is not to be used as a sample.
std::optional<channel::Cause> SampledThread::cause_of(Triggers::Source source, ucontext_t& context) {
    using channel::Cause;
    if (source == Triggers::Source::yield) return Cause::yielded;
    if (source == Triggers::Source::exit) return Cause::process_exit;
    if (source == Triggers::Source::event) return Cause::event;
    const auto has_faulted = [this] {
        const rusage usage = own_usage();
        return std::exchange(faults_, usage.ru_minflt + usage.ru_majflt) != usage.ru_minflt + usage.ru_majflt;
    };
    if (arch::Interruption(context).leaves_kernel(has_faulted) && Triggers::ticks().system_ns > reported_.system_ns)
        return Cause::kernel_tick;
    // Once the perf event is open, timer signals in user code are discarded. The exception is the thread's first
    // sample, since only the timer gives a fair chance to a thread that runs for less than a period.
    return triggers_.has_event() && has_user_sample_ ? std::nullopt : std::optional(Cause::user_tick);
}

void SampledThread::take_sample(Triggers::Source source, ucontext_t& context) {
    using channel::Cause;
    if (!this_process.is_recording()) {
        if (requested.blocks_sampling_signal) sigaddset(&context.uc_sigmask, sampling_signal);
        return stop_sampling();
    }
    const std::optional<Cause> cause = cause_of(source, context);
    if (source == Triggers::Source::timer && cause != Cause::kernel_tick) triggers_.note_tick();
    if (!cause) return;
    has_user_sample_ |= cause == Cause::event || cause == Cause::user_tick;
    if (cause == Cause::kernel_tick) keep_call_interrupted(context);

    channel::Report report = new_report(*cause);
    if (report.paused || report.time_ns < this_process.channel->settings.begin_ns) {
        send(report, {});
        return;
    }
    report.call_argument = arch::Interruption(context).call_argument();
    const unwind::Activity activity = channel::activity_of(*cause);
    SampleWork work(cause != Cause::process_exit ? &depth_budget_ : nullptr, activity, report.time_ns,
                    is_wrapper_behind());
    const std::span frames = read_stack(context, work, report.truncation);
    if (work.repeats_last()) {
        report.depth = channel::Depth::deep_unread;
        send(report, last_sent_);
        return;
    }
    report.depth = work.is_deep() ? channel::Depth::deep : channel::Depth::shallow;
    const bool was_sent = send(report, frames);
    if (cause == Cause::kernel_tick) triggers_.note_call(report.call_argument, report.time_ns);
    if (!work.is_deep()) return;
    if (!was_sent) depth_budget_.forget_last(activity);
    const std::int64_t cpu_ns = base::clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const std::int64_t interval_ns = std::max<std::int64_t>(this_process.channel->interval_ns, 1);
    overrun_ =
        static_cast<std::uint8_t>(std::clamp<std::int64_t>((cpu_ns - report.cpu_ns) / interval_ns, 0, UINT8_MAX));
    const std::int64_t wrappers_ns = std::clamp<std::int64_t>(slot_->depth_cost_ns.exchange(0), 0, base::ns_per_second);
    // Time in sched_yield counts towards the budget: a yielding thread uses hardly any CPU time, but still needs
    // stacks.
    depth_budget_.spend(cpu_ns - work.deep_since_ns() + wrappers_ns, cpu_ns + all_yielded_ns_);
}

/// Unwinds the stack, innermost frame first. There are two buffers, since the last stack that was sent must be kept for
/// the delta encoding.
std::span<const base::PackedFrame> SampledThread::read_stack(const ucontext_t& context, SampleWork& work,
                                                             base::Truncation& truncation) {
    unwind::Registers registers = unwind::registers_from_context(context);
    hooks::leave_generated_code(registers.values[unwind::pc_register], registers.values[unwind::sp_register]);
    OwnMemory memory(workspace_->walk_code, work, registers.sp(), stack_top_, stack_size_);
    memory.stack_pointers = workspace_->python.stack_pointers();
    workspace_->walk_code.begin_walk();
    const std::span frames = workspace_->frames[last_sent_.data() == workspace_->frames[0].data() ? 1 : 0];
    unwind::Walk walk = unwind::walk(registers, memory, workspace_->rules, frames);
    if (work.repeats_last()) return {};
    workspace_->python.add_to(frames, walk, work);
    if (work.repeats_last()) return {};
    openmp::join_to_team(*slot_, workspace_->walk_code, frames, walk, [&](const auto& opener, auto room) {
        OwnMemory other_stack(workspace_->walk_code, work, 0, 0, 0);
        other_stack.may_wait_for_rules = false;  // The opener may be waiting for this walk to end.
        return unwind::walk(opener, other_stack, workspace_->rules, room);
    });
    truncation = walk.truncation;
    return frames.first(walk.depth);
}

std::size_t SampledThread::read_further_callers(std::uintptr_t sp, std::span<FurtherCaller> callers) {
    // Block samples, which would use the same caches.
    const unsigned long sampling = 1UL << (sampling_signal - 1);
    unsigned long blocked_before = 0;
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, &sampling, &blocked_before, sizeof sampling);
    ucontext_t context;
    getcontext(&context);
    const unwind::Registers registers = unwind::registers_from_context(context);
    SampleWork work(nullptr, channel::activity_of(channel::Cause::event), 0, false);
    SlotNotingMemory memory(workspace_->walk_code, work, registers.sp(), stack_top_, stack_size_);
    std::uint64_t stack_pointers[SlotNotingMemory::most_frames];
    alignas(base::PackedFrame) std::byte room[sizeof(base::PackedFrame) * SlotNotingMemory::most_frames];
    const std::span frames(reinterpret_cast<base::PackedFrame*>(room), SlotNotingMemory::most_frames);
    memory.stack_pointers = stack_pointers;
    memory.may_wait_for_rules = false;
    workspace_->walk_code.begin_walk();
    const std::size_t depth = unwind::walk(registers, memory, workspace_->rules, frames).depth;
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &blocked_before, 0, sizeof blocked_before);

    std::size_t count = 0;
    const std::uint64_t *slot = memory.slots, *const slots_end = slot + memory.slot_count;
    for (auto frame = static_cast<std::size_t>(std::find(stack_pointers, stack_pointers + depth, sp) - stack_pointers);
         frame + 1 < depth && count < callers.size(); ++frame) {
        while (slot != slots_end && *slot < stack_pointers[frame]) ++slot;
        // Each return address must lie within its frame and on the thread's stack. Otherwise the walk has crossed a
        // signal frame, and the chain ends here.
        if (slot == slots_end || *slot >= stack_pointers[frame + 1] || !is_on_thread_stack(*slot)) break;
        callers[count++] = {frames[frame + 1], *slot};
    }
    return count;
}

void SampledThread::count_yield(std::int64_t duration_ns) {
    const std::int64_t interval_ns = this_process.channel->interval_ns;
    yields_cost_ns_ += std::min(duration_ns, channel::longest_switch_ns);
    if (duration_ns < shortest_real_yield_ns || interval_ns == 0) return;
    yielded_ns_ += duration_ns;
    all_yielded_ns_ += duration_ns;
    if (yielded_ns_ >= interval_ns && this_process.is_own()) triggers_.signal_now(Triggers::Source::yield);
}

void SampledThread::report_exit() {
    if (sampling_) triggers_.signal_now(Triggers::Source::exit);
}

// Reading the CPU clock is a system call, which would add a tenth to the cost of a sample. So it is often inferred.
std::int64_t SampledThread::cpu_clock_at(const channel::Report& report) {
    const std::int64_t interval_ns = this_process.channel->interval_ns.load(std::memory_order_relaxed);
    const bool is_on_time = report.cause == channel::Cause::event && last_report_.cause == report.cause &&
                            std::abs(report.time_ns - last_report_.time_ns - interval_ns) < interval_ns / 8;
    // The event has just counted one interval of CPU time. But the event includes steal time and the clock does not, so
    // the clock is still read now and then.
    if (is_on_time && ++inferred_clocks_ < most_inferred_clocks) return last_report_.cpu_ns + interval_ns;
    inferred_clocks_ = 0;
    return base::clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

channel::Report SampledThread::new_report(channel::Cause cause) {
    channel::Report report;
    report.cause = cause;
    report.dropped = dropped_;
    report.overrun = std::exchange(overrun_, 0);
    report.openmp_regions = openmp::regions_opened() - reported_regions_;
    reported_regions_ += report.openmp_regions;
    report.time_ns = base::monotonic_ns();
    report.cpu_ns = cpu_clock_at(report);
    report.region = static_cast<std::uint16_t>(slot_->region.load(std::memory_order_relaxed));
    report.paused = slot_->paused.load(std::memory_order_relaxed);
    if (cause == channel::Cause::yielded) {
        report.yielded_ns = std::exchange(yielded_ns_, 0);
        report.yields_cost_ns = std::exchange(yields_cost_ns_, 0);
    }

    const std::int64_t run_ns = report.cpu_ns - last_report_.cpu_ns;
    const std::int64_t elapsed_ns = report.time_ns - last_report_.time_ns;
    const bool is_last = cause >= channel::Cause::process_exit;
    // A thread that ends this soon after its start or its last report has nothing to report that is worth a system
    // call.
    const bool ends_at_once = cause == channel::Cause::thread_end && elapsed_ns < long_gap_ns;
    report.has_sleeps = elapsed_ns - run_ns > long_gap_ns || (is_last && !ends_at_once);
    if (report.has_sleeps) report.sleeps = count_sleeps();
    const bool is_tick = cause == channel::Cause::user_tick || cause == channel::Cause::kernel_tick;
    if (is_tick || (is_last && !ends_at_once) || run_ns > long_silence_ns) {
        const Triggers::Ticks ticks = Triggers::ticks();
        report.system_ns = std::max<std::int64_t>(0, ticks.system_ns - reported_.system_ns);
        reported_.system_ns += report.system_ns;
        report.user_ns = ticks.user_ns - std::exchange(reported_.user_ns, ticks.user_ns);
    }
    report.tick_ns = triggers_.tick_interval_ns();
    const bool missed_overflow = cause == channel::Cause::event && last_report_.cause == cause &&
                                 run_ns > this_process.channel->interval_ns * 3 / 2;
    if (cause == channel::Cause::kernel_tick || missed_overflow) triggers_.note_system_time();
    if (cause == channel::Cause::kernel_tick) triggers_.note_tick();
    return last_report_ = report;
}

std::uint64_t SampledThread::count_sleeps() {
    return static_cast<std::uint64_t>(own_usage().ru_nvcsw);
}

bool SampledThread::is_wrapper_behind() const {
    return queue_.memory() != nullptr && !queue_.has_room_for_any();
}

/// Queues the report with the frames that differ from the previous stack. Returns false if it had to be dropped.
bool SampledThread::send(channel::Report report, std::span<const base::PackedFrame> frames) {
    const auto differing =
        frames.data() == last_sent_.data()
            ? frames.rend()
            : std::mismatch(frames.rbegin(), frames.rend(), last_sent_.rbegin(), last_sent_.rend()).first;
    report.kept = static_cast<std::uint16_t>(differing - frames.rbegin());
    const bool was_behind = is_wrapper_behind();
    report.context = slot_->context.see();
    if (!has_queue() || !queue_.push(report, frames.first(frames.size() - report.kept))) {
        dropped_ += dropped_ < UINT16_MAX ? 1 : 0;
        return false;
    }
    slot_->has_reported.store(true, std::memory_order_relaxed);
    last_sent_ = frames;
    dropped_ = 0;
    if (!was_behind && is_wrapper_behind()) wake_wrapper();
    return true;
}

base::PackedFrame SampledThread::locate(std::uintptr_t address) {
    unwind::Code code{channel::anonymous_module, 0, nullptr};
    // One of the program's signal handlers may have interrupted this function.
    if (!locating_ && this_process.channel != nullptr) {
        locating_ = true;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        workspace_->locate_code.begin_walk();
        workspace_->locate_code.include_half_loaded = true;
        workspace_->locate_code.find(address, code);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        locating_ = false;
    }
    return {code.module, address - code.bias};
}

}  // namespace mpisample::agent
