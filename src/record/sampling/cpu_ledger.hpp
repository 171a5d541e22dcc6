#pragma once

#include <deque>
#include <optional>

#include "base/clock.hpp"
#include "channel/queue.hpp"
#include "record/sampling/spans.hpp"

namespace mpisample::record {

/// A stack may be charged only with time that passed within its "reach" of the sample, by the wall clock. Further away,
/// it would claim that the thread was somewhere it was not seen. reach = max(shortest_reach_ns, 8 sampling periods).
constexpr std::int64_t shortest_reach_ns = 100 * base::ns_per_ms;

/// A sample of CPU time, from either engine.
struct CpuSample {
    channel::Cause cause = channel::Cause::event;
    std::int64_t time_ns = 0;
    Place place;
    std::int64_t event_ns = 0;   ///< The period of the thread's perf event, or 0 if it has none.
    std::int64_t timer_ns = 0;   ///< The CPU time between its timer's signals, or 0 if it has none.
    std::int64_t system_ns = 0;  ///< See channel::Report.
    std::uint32_t dropped = 0;
    std::int64_t user_ns = 0;   ///< See channel::Report.
    std::uint32_t overrun = 0;  ///< See channel::Report.
};

/// What the thread must have been doing in a period for which its perf event gave no sample.
enum class Missed {
    system_for_timer,  ///< Running in the kernel, and the CPU timer can find the stacks.
    system,
    lost,
};

/// Divides a thread's CPU time, as measured by its CPU clock, among its samples. A sample stands for its own interval
/// and little more, so time that no sample covers is written without a stack. cpu_ledger.cpp describes the method.
class CpuLedger {
public:
    explicit CpuLedger(SpanWriter& out) : out_(out) {}

    /// Adds a span in which the thread was on the CPU. Call it in order of time.
    void add_run(Span run);

    /// CPU time that has not been charged to anything yet. It is negative when the samples are ahead of the clock.
    std::int64_t open_ns() const { return open_ns_; }

    /// Whether the thread has been sampled in the call that ends the process. That stack gets all the remaining time.
    bool is_exiting() const { return exit_place_.has_value(); }

    /// Charges a sample. The runs up to its time must have been added.
    void account(const CpuSample& sample, Missed missed);

    /// The thread has made `count` more voluntary context switches.
    void note_sleeps(std::int64_t time_ns, std::uint64_t count);

    /// A poll has found the thread asleep here. This stack may be charged with the switching cost of the sleeps that
    /// note_sleeps() has counted since the last such call.
    void note_sleeping_place(std::int64_t time_ns, const Place& place);

    /// The thread has left the CPU at this place. Its context switches since the last such call have cost at most
    /// `most_cost_ns` of system time.
    void note_switches(std::int64_t time_ns, const Place& place, std::int64_t most_cost_ns);

    /// The thread's event has been opened or given a new period, at a moment that is not known exactly.
    void restart_event() { is_first_overflow_ = true; }

    /// An agent has started to sample the thread, at this interval.
    void begin_samples(std::int64_t interval_ns) {
        interval_ns_ = interval_ns;
        sampled_at_cpu_ns_ = cpu_ns_;
        exit_place_.reset();
    }

    /// Writes up to `most_ns` of the oldest uncharged time as `kind`, without a sample.
    void write_off(format::SampleKind kind, std::int64_t most_ns, format::StackId stack = format::empty_stack);

    /// Writes out what remains. About one interval is dropped: on average, other threads' samples exceed their CPU time
    /// by as much.
    void close(format::SampleKind kind_of_rest);

private:
    /// A stack that can be charged with system time: a timer sample in the kernel, or a place where the thread slept or
    /// yielded. `spare_ns` is how much more it may be charged.
    struct Tick {
        Place place;
        std::int64_t time_ns, spare_ns;
    };

    template <typename Use>
    void take(std::int64_t amount_ns, Use use);
    void charge(format::SampleKind kind, const CpuSample& sample, std::int64_t amount_ns);
    void write_off_silence(const CpuSample& sample);
    void account_overflow(const CpuSample& sample, Missed missed);
    void account_tick(const CpuSample& sample);
    void forget_oldest_switch();
    void give_to_switches(Span& span);
    void set_aside(std::int64_t amount_ns);
    void claim_unseen(const CpuSample& sample);
    std::int64_t give_to(Tick& tick, const Span& part);
    void give_stray_to(Tick& tick, std::int64_t most_ns);
    void give_up_unseen(std::int64_t ended_before_ns);
    void write_without_stack(Span span);

    SpanWriter& out_;
    std::deque<Span> runs_;
    std::int64_t cpu_ns_ = 0, open_ns_ = 0;
    std::int64_t sampled_at_cpu_ns_ = 0;
    std::int64_t interval_ns_ = 0;
    std::int64_t reach_ns_ = shortest_reach_ns;  ///< As of the latest sample.
    bool is_first_overflow_ = true;

    std::deque<Span> unseen_;  ///< System time that has not been given a stack yet.
    std::deque<Tick> ticks_;
    std::deque<Tick> switches_;  ///< Where the thread was seen to sleep or yield, and what that may have cost.
    std::int64_t saved_switching_ns_ = 0;
    std::int64_t unseen_sleeps_ = 0, unseen_sleeps_since_ns_ = 0;  ///< Sleeps since the last of `switches_`.
    std::int64_t sleeps_since_sample_ = 0;
    Span stray_;  ///< System time that found no stack within reach, and is carried forward.
    std::int64_t unseen_ns_ = 0;
    std::int64_t unmatched_ticks_ns_ = 0;  ///< System time by the kernel's tick accounting, minus that written.

    std::optional<Place> exit_place_;
};

}  // namespace mpisample::record
