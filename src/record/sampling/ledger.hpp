#pragma once

#include "record/sampling/cpu_ledger.hpp"
#include "record/sampling/off_cpu_ledger.hpp"

namespace mpisample::record {

/// A thread's clocks at one moment: at a sample, or when the wrapper looks at it.
struct Reading {
    std::int64_t time_ns = 0;
    std::int64_t cpu_ns = 0;
    std::optional<std::uint64_t> sleeps;  ///< How often it has gone to sleep, ever.
    Place place;                          ///< Without a stack if it was not seen.
    bool asleep = false;
    std::int64_t yielded_ns = 0;  ///< It has just spent this long in sched_yield.
};

/// Accounts for all of one thread's time. Its readings cut its life into runs and gaps, each of which stays where it
/// passed, so that the thread's samples add up to the length of any window.
class Ledger {
public:
    /// The thread's clock stood at 0 at `start_ns`, and it had waited `waiting_ns` for a CPU before that.
    Ledger(std::int64_t period_ns, std::int64_t start_ns, std::int64_t waiting_ns, SpanWriter::Sink sink);
    Ledger(const Ledger&) = delete;
    Ledger& operator=(const Ledger&) = delete;

    /// One that is older than the last is passed over.
    void read(const Reading& reading);

    /// How often the thread has gone to sleep by now, which most of its samples do not say.
    void count_sleeps(std::optional<std::uint64_t> sleeps);

    /// The thread's clock goes on from this value. A thread that calls exec takes over the
    /// number of its process's first thread, but keeps its own.
    void set_clock(std::int64_t cpu_ns) { last_.cpu_ns = cpu_ns; }

    /// A new program has none of the old one's stacks.
    void forget_place() { last_.place = last_.place.without_stack(); }

    const Reading& last() const { return last_; }
    std::int64_t written_ns(format::SampleKind kind) const { return out_.written_ns(kind); }

private:
    SpanWriter out_;
    Reading last_;
    std::int64_t covered_ns_;  ///< Runs and gaps reach up to here.

public:
    CpuLedger cpu;
    OffCpuLedger off_cpu;
};

}  // namespace mpisample::record
