#pragma once

#include <deque>
#include <optional>

#include "base/clock.hpp"
#include "channel/queue.hpp"
#include "record/sampling/spans.hpp"

namespace mpisample::record {

/// How far from a sample, by the wall clock, its stack may be put. Beyond that it would claim where the thread was.
/// Where samples come seldom, it may be put further.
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

/// What a thread has been doing when its event overflowed and gave no sample.
enum class Missed {
    system_for_timer,  ///< System time, whose stacks the CPU timer finds.
    system,
    lost,
};

/// Divides a thread's CPU time, by its clock, among its samples. A sample stands for its interval and little more, so
/// what is left has no stack.
class CpuLedger {
public:
    explicit CpuLedger(SpanWriter& out) : out_(out) {}

    /// In order of time.
    void add_run(Span run);

    /// CPU time that no sample has stood for yet. It is negative when samples are ahead of the clock.
    std::int64_t open_ns() const { return open_ns_; }

    /// The latest sample was of the call that ends the process, which gets all the time that follows.
    bool is_exiting() const { return exit_place_.has_value(); }

    /// After the runs up to the sample have been added.
    void account(const CpuSample& sample, Missed missed);

    /// The thread has gone to sleep `count` more times.
    void note_sleeps(std::int64_t time_ns, std::uint64_t count);

    /// A look has found it asleep, and stands for the system time of the sleeps that were noted before.
    void note_sleeping_place(std::int64_t time_ns, const Place& place);

    /// It has left the CPU at this place, and its switches since the last such call have cost at most this much.
    void note_switches(std::int64_t time_ns, const Place& place, std::int64_t most_cost_ns);

    /// The thread's event has been opened or given a new period, at a moment that is not known exactly.
    void restart_event() { is_first_overflow_ = true; }

    /// An agent has taken up the thread, whose samples come this far apart.
    void begin_samples(std::int64_t interval_ns) {
        interval_ns_ = interval_ns;
        sampled_at_cpu_ns_ = cpu_ns_;
        exit_place_.reset();
    }

    /// The oldest of what is open, up to this much.
    void write_off(format::SampleKind kind, std::int64_t most_ns, format::StackId stack = format::empty_stack);

    /// Less than one interval stays open: other threads' samples stand for as much more than their time.
    void close(format::SampleKind kind_of_rest);

private:
    /// A tick in the kernel, and how much more it may stand for.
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
    std::int64_t reach_ns_ = shortest_reach_ns;  ///< At the latest sample.
    bool is_first_overflow_ = true;

    std::deque<Span> unseen_;  ///< System time that waits for a stack.
    std::deque<Tick> ticks_;
    std::deque<Tick> switches_;  ///< Where it was seen to sleep or yield, and what that may have cost.
    std::int64_t saved_switching_ns_ = 0;
    std::int64_t unseen_sleeps_ = 0, unseen_sleeps_since_ns_ = 0;  ///< Since the last of those, within reach.
    std::int64_t sleeps_since_sample_ = 0;
    Span stray_;  ///< System time that no tick nearby could stand for.
    std::int64_t unseen_ns_ = 0;
    std::int64_t unmatched_ticks_ns_ = 0;  ///< Ticks in the kernel, less what was written as system time.

    std::optional<Place> exit_place_;
};

}  // namespace mpisample::record
