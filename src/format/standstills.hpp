#pragma once

// Where a thread stood when it had not ended a turn for a while. docs/trace-format.md gives the bytes.

#include <cstdint>
#include <functional>
#include <vector>

#include "format/mpi_events.hpp"
#include "format/trace_records.hpp"

namespace mpisample::format {

/// It replaces the earlier ones of its thread.
struct Standstill {
    enum class Activity : std::uint8_t { moved_on, outside_mpi, in_call, polling };

    ThreadId thread = 0;
    Activity activity = Activity::moved_on;
    std::uint64_t last_turn_ticks = 0;  ///< When its last turn ended.
    std::uint64_t since_ticks = 0;      ///< When the call began. Otherwise the same as `last_turn_ticks`.
    CallPathId path = no_call_path;     ///< Of the call, or of a poll.
    std::vector<mpi::Event> pending{};  ///< What that waits for. Some may have ended.
    bool has_more_pending = false;
    bool takes_any = false;
    bool has_finalized = false;

    /// With `has_counts`, all counters of the rank that differ from the file's earlier records.
    bool has_counts = false;
    std::vector<std::pair<mpi::CounterKey, std::uint64_t>> counts{};
};

void add_standstill(Writer& writer, const Standstill& standstill);

/// In order. It passes over those that are damaged, or whose thread is not defined.
void read_standstills(Reader& reader, const std::function<void(const Standstill&)>& visit);

}  // namespace mpisample::format
