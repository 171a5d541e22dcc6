// Attributes a thread's CPU time to stacks, so that the samples add up to its CPU clock.
//
// Without privilege, the perf event gives no sample when it overflows in the kernel. So if the CPU clock has advanced
// by several periods between two samples, the extra periods were system time, of known amount but unknown stack. Adding
// them to the next sample would blame the wrong function. Instead they are set aside as "unseen", and go to the first
// of these that can take them:
//
//   1. a "tick": a sample of the CPU timer that fell in the kernel, within reach;
//   2. a "switch": a place within reach where the thread was seen to sleep or yield, up to what that can have cost;
//   3. a later tick at any distance, for a small "stray" remainder;
//   4. no stack. They are written as system time as far as the kernel's own accounting confirms, and otherwise as lost.
//
// A thread without a perf event has only the timer's samples, each of which is charged whole intervals of the timer.

#include "record/sampling/cpu_ledger.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/clock.hpp"

namespace mpisample::record {
namespace {

using channel::Cause;
using format::SampleKind;

// These three are in sampling intervals.
constexpr std::int64_t longest_silence = 4;
constexpr std::int64_t longest_between_ticks = 16;
constexpr std::int64_t most_stray = 2;

constexpr std::size_t most_switches = 256;

std::int64_t reach_of(const CpuSample& sample) {
    return std::max(shortest_reach_ns, 8 * sample.event_ns);
}

/// Rounds down to whole intervals. The event's clock and the thread's jitter against each other, so three quarters of
/// an interval count as one.
std::int64_t whole_intervals(std::int64_t amount_ns, std::int64_t interval_ns) {
    return std::max<std::int64_t>(0, (amount_ns + interval_ns / 4) / interval_ns * interval_ns);
}

/// Gives `part` the sample's place. If the part ended beyond the sample's reach, it is also moved to the sample's time.
/// A sample that stands for a long `took_ns` of CPU time reaches further back.
Span near(Span part, const CpuSample& sample, std::int64_t took_ns) {
    if (sample.time_ns - part.end_ns > reach_of(sample) + 8 * (took_ns - sample.timer_ns)) part.end_ns = sample.time_ns;
    return part.at(sample.place);
}

}  // namespace

void CpuLedger::add_run(Span run) {
    cpu_ns_ += run.length_ns;
    const std::int64_t advance_ns = -open_ns_;
    open_ns_ += run.length_ns;
    run.take_first(advance_ns);
    if (run.length_ns > 0) runs_.push_back(run);
}

template <typename Use>
void CpuLedger::take(std::int64_t amount_ns, Use use) {
    open_ns_ -= amount_ns;
    while (amount_ns > 0 && !runs_.empty()) {
        const Span part = runs_.front().take_first(amount_ns);
        if (runs_.front().length_ns == 0) runs_.pop_front();
        amount_ns -= part.length_ns;
        use(part);
    }
}

void CpuLedger::write_off(SampleKind kind, std::int64_t most_ns, format::StackId stack) {
    take(std::max<std::int64_t>(0, std::min(most_ns, open_ns_)), [&](Span part) {
        part.place.stack = stack;
        out_.write(kind, part);
    });
}

void CpuLedger::charge(SampleKind kind, const CpuSample& sample, std::int64_t amount_ns) {
    // The last interval is dated at the sample. Any more keeps the times of its own runs, which may be spread between
    // waits for a CPU.
    const std::int64_t own_ns = std::min(amount_ns, interval_ns_);
    take(amount_ns - own_ns, [&](const Span& part) { out_.write(kind, near(part, sample, amount_ns)); });
    take(own_ns, [](const Span&) {});
    out_.write(kind, {sample.time_ns, own_ns, sample.place});
}

void CpuLedger::account(const CpuSample& sample, Missed missed) {
    interval_ns_ = std::max(sample.event_ns, sample.timer_ns);
    unmatched_ticks_ns_ += sample.system_ns;
    reach_ns_ = reach_of(sample);
    give_up_unseen(sample.time_ns - reach_ns_);
    if (sample.timer_ns != 0) write_off_silence(sample);
    if (sample.cause == Cause::process_exit) exit_place_ = sample.place;
    sampled_at_cpu_ns_ = cpu_ns_;
    sleeps_since_sample_ = 0;

    const std::int64_t overflowed_ns = sample.event_ns != 0 && open_ns_ > 0 ? open_ns_ - open_ns_ % sample.event_ns : 0;
    const bool is_tick = sample.cause == Cause::user_tick || sample.cause == Cause::kernel_tick;
    if (sample.cause == Cause::event && sample.event_ns != 0) {
        account_overflow(sample, missed);
    } else if (sample.cause == Cause::kernel_tick && sample.event_ns != 0) {
        set_aside(overflowed_ns);
        claim_unseen(sample);
    } else if (sample.cause >= Cause::process_exit && sample.event_ns != 0) {
        set_aside(overflowed_ns);
    } else if (sample.cause >= Cause::process_exit) {
        const std::int64_t unsampled_ns = open_ns_ - sample.system_ns;
        if (unsampled_ns > interval_ns_ + interval_ns_ / 4) write_off(SampleKind::lost, unsampled_ns);
    } else if (is_tick) {
        if (missed == Missed::system) write_off(SampleKind::system, sample.system_ns);
        account_tick(sample);
    }
}

/// Writes user time that should have had samples as lost: the signal was blocked, or the queue was full.
void CpuLedger::write_off_silence(const CpuSample& sample) {
    const std::int64_t switching_ns = sample.event_ns != 0 ? sleeps_since_sample_ * channel::longest_switch_ns : 0;
    const std::int64_t user_ns = cpu_ns_ - sampled_at_cpu_ns_ - sample.system_ns - switching_ns;
    const std::int64_t each_ns = sample.event_ns != 0 ? sample.event_ns : sample.timer_ns;
    // A thread that shares its CPU may have been off it at each kernel tick, so that its timer could not expire.
    const bool has_missed_ticks = sample.user_ns <= longest_silence * interval_ns_;
    const std::int64_t longest_ns = (has_missed_ticks ? longest_between_ticks : longest_silence) * interval_ns_;
    const std::int64_t lost_ns = user_ns > longest_ns ? user_ns : sample.dropped * each_ns;
    write_off(SampleKind::lost, std::min(lost_ns, open_ns_ - each_ns));
}

void CpuLedger::account_overflow(const CpuSample& sample, Missed missed) {
    // The event also counts time that interrupts or a hypervisor took, which the thread's clock may leave out. So the
    // samples can get ahead of the clock, and this one is then dropped.
    const bool is_first = std::exchange(is_first_overflow_, false);
    if (open_ns_ <= 0) return;
    // If the previous sample was slow to take, the signals of all overflows during it have merged into this one.
    const std::int64_t most_ns = sample.event_ns * std::max(sample.overrun, 1U) + (is_first ? sample.timer_ns : 0);
    const std::int64_t own_ns = std::clamp(open_ns_, sample.event_ns, most_ns);
    const std::int64_t missed_ns = whole_intervals(open_ns_ - own_ns, sample.event_ns);
    if (missed == Missed::system_for_timer) {
        set_aside(missed_ns);
    } else {
        write_off(missed == Missed::system ? SampleKind::system : SampleKind::lost, missed_ns);
    }
    charge(SampleKind::running, sample, own_ns);
}

/// For a thread without a perf event. A tick stands for a whole interval even if the thread has not run that long,
/// which makes up for the many short-lived threads that get no tick at all.
void CpuLedger::account_tick(const CpuSample& sample) {
    if (sample.timer_ns == 0 || open_ns_ <= -sample.timer_ns / 2) return;
    const std::int64_t amount_ns = std::max(sample.timer_ns, whole_intervals(open_ns_, sample.timer_ns));
    const bool in_kernel = sample.cause == Cause::kernel_tick;
    if (in_kernel) unmatched_ticks_ns_ -= amount_ns;
    charge(in_kernel ? SampleKind::system : SampleKind::running, sample, amount_ns);
}

void CpuLedger::set_aside(std::int64_t amount_ns) {
    take(amount_ns, [&](const Span& part) {
        unseen_.push_back(part);
        unseen_ns_ += part.length_ns;
    });
}

// Charges unseen system time to a tick in the kernel, newest time first. Ticks hit system time at random, so some must
// take more than their own interval for the total to come out exact, but none may take much more:
//
//   own   = max(system time since the last report, timer interval)
//   now   = own + min(1.5 * interval, 0.5 * interval + unseen / 4)
//   limit = own + 1.5 * interval, including what give_up_unseen() adds later
void CpuLedger::claim_unseen(const CpuSample& sample) {
    const std::int64_t own_ns = std::max(sample.system_ns, sample.timer_ns);
    const std::int64_t most_extra_ns = sample.timer_ns * 3 / 2;
    Tick& tick = ticks_.emplace_back(Tick{sample.place, sample.time_ns, own_ns + most_extra_ns});
    std::int64_t left_ns = own_ns + std::min(most_extra_ns, sample.timer_ns / 2 + unseen_ns_ / 4);
    while (left_ns > 0 && !unseen_.empty()) {
        const Span part = unseen_.back().take_last(left_ns);
        if (unseen_.back().length_ns == 0) unseen_.pop_back();
        unseen_ns_ -= part.length_ns;
        left_ns -= give_to(tick, near(part, sample, own_ns));
    }
    give_stray_to(tick, left_ns);
    while (ticks_.size() > 64) ticks_.pop_front();
}

std::int64_t CpuLedger::give_to(Tick& tick, const Span& part) {
    tick.spare_ns -= part.length_ns;
    unmatched_ticks_ns_ -= part.length_ns;
    out_.write(SampleKind::system, part.at(tick.place));
    return part.length_ns;
}

/// Charges stray time to a tick. The time is dated at the tick, not when it passed, so that the tick's stack does not
/// appear at a time far from when it was seen.
void CpuLedger::give_stray_to(Tick& tick, std::int64_t most_ns) {
    stray_.length_ns -= give_to(tick, {tick.time_ns, std::min(stray_.length_ns, most_ns), tick.place});
}

void CpuLedger::note_sleeps(std::int64_t time_ns, std::uint64_t count) {
    if (unseen_sleeps_ == 0 || time_ns - unseen_sleeps_since_ns_ > reach_ns_) {
        unseen_sleeps_ = 0;
        unseen_sleeps_since_ns_ = time_ns;
    }
    const auto sleeps = static_cast<std::int64_t>(std::min<std::uint64_t>(count, INT32_MAX));
    unseen_sleeps_ += sleeps;
    sleeps_since_sample_ += sleeps;
}

void CpuLedger::note_sleeping_place(std::int64_t time_ns, const Place& place) {
    if (place.stack == format::empty_stack || unseen_sleeps_ == 0) return;
    note_switches(time_ns, place, std::exchange(unseen_sleeps_, 0) * channel::longest_switch_ns);
}

void CpuLedger::note_switches(std::int64_t time_ns, const Place& place, std::int64_t most_cost_ns) {
    switches_.push_back({place, time_ns, most_cost_ns});
    if (switches_.size() > most_switches) forget_oldest_switch();
}

/// The event seldom overflows during a context switch, but when it does, a whole interval goes missing at once. So the
/// unused allowance of old switches is saved up for that, to at most `most_stray` intervals.
void CpuLedger::forget_oldest_switch() {
    saved_switching_ns_ = std::min(saved_switching_ns_ + switches_.front().spare_ns, most_stray * interval_ns_);
    switches_.pop_front();
}

// Ticks seldom hit a thread while it is being switched off or onto the CPU: interrupts are disabled for much of that, a
// short sleep often ends at a tick, and a time slice on a shared CPU begins at one. Yet a thread that keeps sleeping or
// yielding spends much of its CPU time there. So the places where it was seen to sleep or yield serve as the samples of
// that time. They get only system time that no tick has taken, and no more than the switches can have cost.
void CpuLedger::give_to_switches(Span& span) {
    while (!switches_.empty() && switches_.front().time_ns < span.end_ns - reach_ns_) forget_oldest_switch();
    const auto distance = [&](const Tick& seen) { return std::abs(seen.time_ns - span.end_ns); };
    const auto give = [&](const Tick& seen, std::int64_t& spare_ns) {
        const Span part = span.take_first(distance(seen) <= reach_ns_ ? spare_ns : 0);
        spare_ns -= part.length_ns;
        if (part.length_ns > 0) out_.write(SampleKind::system, part.at(seen.place));
    };
    for (Tick& seen : switches_) give(seen, seen.spare_ns);
    if (!switches_.empty()) give(*std::ranges::min_element(switches_, {}, distance), saved_switching_ns_);
}

/// Disposes of the unseen time that is too old for any future tick to claim. It goes to the tick within reach that has
/// the most to spare, then to switches within reach, then to `stray_`. The rest gets no stack.
void CpuLedger::give_up_unseen(std::int64_t ended_before_ns) {
    for (; !unseen_.empty() && unseen_.front().end_ns < ended_before_ns; unseen_.pop_front()) {
        Span& span = unseen_.front();
        unseen_ns_ -= span.length_ns;
        const auto room_of = [&](const Tick& tick) {
            return std::abs(tick.time_ns - span.end_ns) <= reach_ns_ ? tick.spare_ns : 0;
        };
        const auto lightest = std::ranges::max_element(ticks_, {}, room_of);
        if (lightest != ticks_.end()) give_to(*lightest, span.take_first(room_of(*lightest)));
        if (span.length_ns > 0) give_to_switches(span);
        const Span strays = span.take_first(most_stray * interval_ns_ - stray_.length_ns);
        stray_ = {strays.end_ns, stray_.length_ns + strays.length_ns, strays.place};
        write_without_stack(span);
    }
}

/// A throttled event misses samples too. So the span counts as system time only as far as the kernel's tick accounting
/// confirms that, and otherwise as lost.
void CpuLedger::write_without_stack(Span span) {
    const Span system = span.take_first(unmatched_ticks_ns_ + longest_silence * interval_ns_);
    unmatched_ticks_ns_ -= system.length_ns;
    out_.write(SampleKind::system, system);
    out_.write(SampleKind::lost, span);
}

void CpuLedger::close(SampleKind kind_of_rest) {
    give_up_unseen(INT64_MAX);
    for (Tick& tick : ticks_) give_stray_to(tick, tick.spare_ns);
    write_without_stack(std::exchange(stray_, {}));
    if (exit_place_) {
        // All the remaining time was spent in the system call that ends the process.
        take(std::max<std::int64_t>(open_ns_, 0),
             [&](const Span& part) { out_.write(SampleKind::system, part.at(*exit_place_)); });
    }
    if (open_ns_ > interval_ns_ + interval_ns_ / 4) write_off(kind_of_rest, open_ns_);
}

}  // namespace mpisample::record
