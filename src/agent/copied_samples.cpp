// Sampling by copies of the stack. The signal of a perf event costs a second interrupt, which doubles the price of a
// sample in a virtual machine. Copies need none, and are unwound in batches when the CPU timer signals the thread.

#include <sys/syscall.h>

#include <algorithm>

#include "mpisample/agent/process.hpp"
#include "mpisample/agent/sampled_thread.hpp"
#include "mpisample/agent/signals.hpp"
#include "mpisample/agent/upheaval.hpp"
#include "mpisample/agent/walked_process.hpp"
#include "mpisample/agent/x86_64.hpp"
#include "mpisample/base/clock.hpp"

namespace mpisample::agent {
namespace {

/// A thread that runs only between ticks gets no signal from the timer, so the event still sends one now and then.
constexpr std::uint64_t periods_between_backstops = 250;

constexpr std::uint32_t largest_copy = 32 * 1024;

struct CopiedMemory : WalkedProcess {
    bool find_code(std::uint64_t pc, unwind::Code& code) const { return code_map.find_late(pc, code); }
    bool read(std::uint64_t address, std::uint64_t& value) const { return copy.read(address - sp, value); }
    // Nothing is traced, so no return address is a thunk's.
    static std::uint64_t true_return_address(std::uint64_t /*slot*/, std::uint64_t value) { return value; }
    static base::Truncation read_failure() { return base::Truncation::stack_copy_ended; }

    StackCopies::Copy copy;
    std::uint64_t sp;
};

/// The kernel's copy ends at the first page that was never touched.
bool is_resident(std::uintptr_t start, std::uintptr_t size) {
    std::array<std::uint8_t, largest_copy / page_size + 2> pages{};
    size += start % page_size;
    return system_call(SYS_mincore, start - start % page_size, size, pages.data()) == 0 &&
           std::all_of(pages.begin(), pages.begin() + (size + page_size - 1) / page_size,
                       [](std::uint8_t page) { return (page & 1) != 0; });
}

}  // namespace

void SampledThread::begin_probation() {
    const channel::Settings& settings = this_process.channel->settings;
    probation_ = {};
    if (settings.samples_per_tick == 0 || !triggers_.has_timer()) return;
    // The ring has to hold the samples of a tick that comes late.
    const auto room = static_cast<std::uint32_t>(channel::copy_ring_bytes / (settings.samples_per_tick * 3 / 2 + 1));
    const std::uint32_t window = (room - std::min(room, StackCopies::record_overhead)) & ~7U;
    probation_ = {settings.samples_per_tick, std::min(window, largest_copy), settings.period_ns};
}

void SampledThread::consider_copies(std::int64_t time_ns, std::uintptr_t sp, std::uintptr_t stack_bytes) {
    const std::uint32_t window = probation_.count(time_ns, stack_bytes);
    if (window == 0) return;
    if (!is_resident(sp, stack_bytes) || !copies_.open(window)) return probation_.lengthen();
    slot_->keeps_copies = true;
    const channel::Settings& settings = this_process.channel->settings;
    const auto room = static_cast<std::int64_t>(channel::copy_ring_bytes / (window + StackCopies::record_overhead)) - 1;
    reading_pace_ = {settings.samples_per_tick * settings.period_ns, room * settings.period_ns, last_cpu_ns_,
                     Triggers::system_ticks_ns()};
    triggers_.signal_every(periods_between_backstops);
    if (!triggers_.has_event()) end_copies();
}

bool SampledThread::report_copies() {
    const std::int64_t period_ns = this_process.channel->settings.period_ns;
    const std::int64_t cpu_now = base::clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const std::int64_t now = base::monotonic_ns();
    const bool overflowed = copies_.is_full();
    bool outdated = false, outgrown = false;
    std::int64_t time_ns = now;
    const Calm calm;
    workspace_->walk_code.begin_walk();
    for (; copies_.has_next(); copies_.pop()) {
        const StackCopies::Copy copy = copies_.front();
        time_ns = std::min(copy.time_ns(), now);
        const unwind::Registers registers = copy.registers();
        // Our handler's time goes with that of delivering its signal, which is the kernel's.
        if (is_on_signal_stack(registers.sp())) continue;
        CopiedMemory memory{{workspace_->walk_code}, copy, registers.sp()};
        const auto walk = calm.has_lasted_since(time_ns) ? std::optional(walk_stack(registers, memory)) : std::nullopt;
        // Only a live stack shows whether such code is generated, or a library that comes and goes.
        if (!walk || walk->truncation == base::Truncation::unknown_code) {
            outdated = true;
            ++dropped_;
            continue;
        }
        // Exact, unless the thread has been off its CPU since.
        const std::int64_t cpu_ns = std::min(cpu_now, std::max(cpu_now - (now - time_ns), last_cpu_ns_ + period_ns));
        // The system time by now may hold a call that came after this copy.
        send_walk(new_report(channel::Cause::event, time_ns, cpu_ns, cpu_ns - last_cpu_ns_ - period_ns), *walk);
        const base::Truncation truncation = walk->truncation;
        outgrown |= truncation == CopiedMemory::read_failure() || truncation == base::Truncation::unknown_register;
    }
    // The wrapper takes no more for lost than the thread's clock leaves open.
    if (overflowed) dropped_ += static_cast<std::uint32_t>((now - time_ns) / period_ns);
    if (outgrown) probation_.outgrow();
    if (reading_pace_.is_due_for_review(cpu_now))
        triggers_.set_timer_interval(reading_pace_.review(cpu_now, Triggers::system_ticks_ns()));
    return !overflowed && !outdated && !outgrown;
}

void SampledThread::end_copies() {
    copies_.close();
    probation_.lengthen();
    triggers_.resume_pace();
    triggers_.set_timer_interval(0);
    slot_->keeps_copies = false;
}

void SampledThread::return_to_signals() {
    probation_.start_again();
    if (!copies_.is_open() || !this_process.is_own()) return;
    const AllSignalsBlocked blocked;
    if (!copies_.is_open()) return;
    report_copies();
    end_copies();
}

}  // namespace mpisample::agent
