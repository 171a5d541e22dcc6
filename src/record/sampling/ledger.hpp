#pragma once

#include "record/sampling/cpu_ledger.hpp"
#include "record/sampling/off_cpu_ledger.hpp"

namespace mpisample::record {

/// A thread's clocks at one moment: at a sample, or when the wrapper polls the thread through /proc.
struct Reading {
    std::int64_t time_ns = 0;
    std::int64_t cpu_ns = 0;
    std::optional<std::uint64_t> sleeps;  ///< Its total of voluntary context switches, if that was read.
    Place place;                          ///< Its stack is empty if none was read.
    bool asleep = false;
    std::int64_t yielded_ns = 0;  ///< It has just spent this long in sched_yield.
};

/// Accounts for all of one thread's wall-clock time. The time between two readings is split into an on-CPU "run" and an
/// off-CPU "gap":
///
///   run = increase of the CPU clock
///   gap = increase of the wall clock - run
///
/// Runs go to the CpuLedger and gaps to the OffCpuLedger. Each keeps the time at which it passed, so the thread's
/// samples in any window of time add up to the length of that window.
class Ledger {
public:
    /// `start_ns` is when the thread's CPU clock stood at 0. `waiting_ns` is its run-queue wait before that.
    Ledger(std::int64_t period_ns, std::int64_t start_ns, std::int64_t waiting_ns, SpanWriter::Sink sink);
    Ledger(const Ledger&) = delete;
    Ledger& operator=(const Ledger&) = delete;

    /// A reading that is older than the last one is ignored.
    void read(const Reading& reading);

    /// Updates the thread's total of voluntary context switches, which most samples do not carry.
    void count_sleeps(std::optional<std::uint64_t> sleeps);

    /// Makes the CPU clock continue from this value. This is for a thread that calls exec: it takes over the thread id
    /// of its process's main thread, but keeps its own clock.
    void set_clock(std::int64_t cpu_ns) { last_.cpu_ns = cpu_ns; }

    /// Call it after an exec, since the old program's stack means nothing in the new one.
    void forget_place() { last_.place = last_.place.without_stack(); }

    const Reading& last() const { return last_; }
    std::int64_t written_ns(format::SampleKind kind) const { return out_.written_ns(kind); }

private:
    SpanWriter out_;
    Reading last_;
    std::int64_t covered_ns_;  ///< The time up to which runs and gaps have been accounted for.

public:
    CpuLedger cpu;
    OffCpuLedger off_cpu;
};

}  // namespace mpisample::record
