#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "record/calls/path_table.hpp"
#include "record/calls/thread_collector.hpp"
#include "record/calls/trace_clock.hpp"
#include "record/calls/trace_memory.hpp"

namespace mpisample::tracer {

/// Follows the threads that claim slots, until they are gone.
class Collector {
public:
    Collector(const TraceMemory& memory, const TraceClock& clock, TimelineBudget& budget)
        : memory_(memory), clock_(clock), budget_(budget), paths_(memory) {}

    /// True if a ring is filling fast.
    bool poll(record::Recording& recording);
    void flush(record::Recording& recording, bool last);

    /// Writes what marks a file as traced. It happens by itself once a thread makes a traced call.
    void begin_trace(record::Recording& recording);

    /// Whether there is a thread whose slot could not be read.
    bool has_missed_thread() const { return missed_thread_; }

private:
    struct Followed {
        MappedSlot slot;
        std::string task;
        ThreadCollector collector;
        bool replaced = false;  ///< By exec.
    };
    using Threads = std::map<std::uint32_t, Followed>;

    void follow_new_threads(record::Recording& recording);
    Threads::iterator retire(record::Recording& recording, Threads::iterator thread, bool reuse_slot);
    std::uint64_t write_clock(record::Recording& recording) const;

    const TraceMemory& memory_;
    const TraceClock& clock_;
    TimelineBudget& budget_;
    PathTable paths_;
    Threads threads_;  ///< By slot.
    bool has_begun_ = false;
    bool missed_thread_ = false;
};

}  // namespace mpisample::tracer
