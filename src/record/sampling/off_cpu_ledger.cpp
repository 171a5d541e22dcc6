// Attributes a thread's off-CPU time, without privilege and so without the scheduler's tracepoints.
//
// The Ledger supplies "gaps": spans in which the wall clock advanced and the thread's CPU clock did not. The wrapper
// also polls the thread through /proc, which gives its total run-queue wait, its number of voluntary context switches
// ("sleeps"), and its stack if it is asleep.
//
// First each gap is split. A gap without a sleep is all waiting for a CPU. The run-queue wait that is left over is
// spread over the other gaps in proportion to their length, and the rest of those is sleep:
//
//   waiting share = min(1, (new run-queue wait - length of gaps without a sleep) / length of the other gaps)
//
// Then each sleep gets a stack. One that a poll has seen gets that poll's stack. Sleeps that are shorter than the
// polling interval are mostly missed, so for them a poll acts as a sample: it has a budget of 1.5 intervals, which pays
// first for the sleep that it saw, and then for recent short sleeps that no poll saw. All other sleep is written
// without a stack, rather than with a guessed one.

#include "record/sampling/off_cpu_ledger.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "base/clock.hpp"

namespace mpisample::record {
namespace {

using format::SampleKind;

/// A poll may be charged with short sleeps from up to this many polling intervals before it.
constexpr std::int64_t short_sleep_reach = 10;

/// If false, the thread was preempted, or interrupts or a hypervisor had its CPU.
bool may_have_slept(const Gap& gap) {
    return gap.began_asleep || gap.asleep_at_end || gap.sleeps != 0;
}

}  // namespace

// Long gaps are more likely to contain a sleep. Short ones are mostly interrupts, and get only the sleeps left over.
void OffCpuLedger::share_out_sleeps(std::uint64_t sleeps) {
    const std::span uncounted = std::span(gaps_).subspan(std::exchange(counted_gaps_, gaps_.size()));
    const auto is_long = [](const Gap& gap) { return gap.span.length_ns > 200'000 || gap.asleep_at_end; };
    const auto long_gaps = static_cast<std::uint64_t>(std::ranges::count_if(uncounted, is_long));
    const bool is_last_sleep = sleeps == 1 && !uncounted.empty() && uncounted.back().asleep_at_end;
    std::uint64_t left_over = sleeps - std::min(sleeps, long_gaps);
    for (auto gap = uncounted.rbegin(); gap != uncounted.rend(); ++gap) {
        if (is_last_sleep || sleeps == 0) {
            gap->sleeps = gap == uncounted.rbegin() ? sleeps : 0;
        } else if (!is_long(*gap)) {
            gap->sleeps = std::min<std::uint64_t>(left_over, 1);
            left_over -= *gap->sleeps;
        } else if (long_gaps == 1 || sleeps > long_gaps) {
            gap->sleeps = (sleeps + long_gaps - 1) / long_gaps;
        }
    }
}

void OffCpuLedger::settle(std::optional<std::int64_t> waiting_ns, std::int64_t poll_interval_ns) {
    if (waiting_ns) unplaced_waiting_ns_ += *waiting_ns - std::exchange(waiting_ns_, *waiting_ns);
    std::int64_t doubtful_ns = 0;
    for (const Gap& gap : gaps_) {
        if (may_have_slept(gap)) {
            doubtful_ns += gap.span.length_ns;
        } else {
            unplaced_waiting_ns_ -= gap.span.length_ns;
        }
    }
    unplaced_waiting_ns_ = std::max<std::int64_t>(unplaced_waiting_ns_, 0);
    const std::int64_t placed_ns = std::min(unplaced_waiting_ns_, doubtful_ns);
    const double waiting_share =
        doubtful_ns == 0 ? 0 : static_cast<double>(placed_ns) / static_cast<double>(doubtful_ns);
    // A wait that ended after the last reading belongs to the next gap, so carry some over. Any more than that is from
    // gaps that have already been written as sleep.
    unplaced_waiting_ns_ = std::min(unplaced_waiting_ns_ - placed_ns, 100 * base::ns_per_ms);

    for (const Gap& gap : gaps_) {
        Span sleep = gap.span;
        const auto wait_ns = static_cast<std::int64_t>(static_cast<double>(sleep.length_ns) * waiting_share);
        const Span wait = !may_have_slept(gap) ? sleep.take_first(sleep.length_ns)
                          : gap.asleep_at_end  ? sleep.take_first(wait_ns)
                                               : sleep.take_last(wait_ns);
        out_.write(SampleKind::preempted, wait.place.paused ? wait : wait.at(gap.before));
        sleep.place = sleep.place.without_stack();
        account_sleep(gap, sleep, poll_interval_ns);
    }
    gaps_.clear();
    counted_gaps_ = 0;
}

void OffCpuLedger::account_sleep(const Gap& gap, const Span& sleep, std::int64_t poll_interval_ns) {
    slept_ns_ += sleep.length_ns;
    give_up_short_sleeps(sleep.end_ns - sleep.length_ns - short_sleep_reach * poll_interval_ns);
    if (gap.began_asleep && gap.sleeps == 0) {
        write_seen(sleep, gap.asleep_at_end.value_or(gap.before));
        if (!gap.asleep_at_end) spend_sleep_budget();
        return;
    }
    if (gap.began_asleep && gap.asleep_at_end && gap.sleeps == 1) {
        // One sleep has ended and the next has begun at an unknown time in between, so each of the two stacks gets
        // half.
        Span first = sleep;
        const Span second = first.take_last(sleep.length_ns / 2);
        write_seen(first, gap.before);
        spend_sleep_budget();
        sleep_budget_ = sleep_budget_of(*gap.asleep_at_end, poll_interval_ns);
        write_seen(second, *gap.asleep_at_end);
        return;
    }
    const bool is_only_sleep = !gap.began_asleep && gap.asleep_at_end && gap.sleeps == 1;
    const bool is_enclosed =
        gap.began_asleep && gap.asleep_at_end == gap.before && gap.before.stack != format::empty_stack;
    const auto count = static_cast<std::int64_t>(gap.sleeps.value_or(1)) + (gap.began_asleep ? 1 : 0);
    if (is_enclosed) {
        write_seen(sleep, gap.before);
    } else if (!is_only_sleep && sleep.length_ns > std::max<std::int64_t>(count, 1) * poll_interval_ns) {
        out_.write(SampleKind::blocked, sleep);
    } else if (!is_only_sleep && sleep.length_ns > 0) {
        short_sleeps_.push_back(sleep);
    }
    spend_sleep_budget();
    if (!gap.asleep_at_end) return;
    sleep_budget_ = sleep_budget_of(*gap.asleep_at_end, poll_interval_ns);
    if (is_only_sleep) write_seen(sleep, *gap.asleep_at_end);
}

// The budget is more than one interval, since some polls come too late to read the stack.
OffCpuLedger::SleepBudget OffCpuLedger::sleep_budget_of(const Place& seen, std::int64_t poll_interval_ns) {
    return {seen, seen.stack != format::empty_stack ? poll_interval_ns * 3 / 2 : 0};
}

void OffCpuLedger::write_seen(const Span& sleep, const Place& place) {
    sleep_budget_.left_ns -= sleep.length_ns;
    out_.write(SampleKind::blocked, sleep.at(place));
}

void OffCpuLedger::spend_sleep_budget() {
    while (sleep_budget_.left_ns > 0 && !short_sleeps_.empty()) {
        write_seen(short_sleeps_.back().take_last(sleep_budget_.left_ns), sleep_budget_.place);
        if (short_sleeps_.back().length_ns == 0) short_sleeps_.pop_back();
    }
    sleep_budget_ = {};
}

void OffCpuLedger::give_up_short_sleeps(std::int64_t ended_before_ns) {
    for (; !short_sleeps_.empty() && short_sleeps_.front().end_ns < ended_before_ns; short_sleeps_.pop_front())
        out_.write(SampleKind::blocked, short_sleeps_.front());
}

void OffCpuLedger::close() {
    spend_sleep_budget();
    give_up_short_sleeps(INT64_MAX);
}

}  // namespace mpisample::record
