#pragma once

// A *standstill* is a snapshot of a thread that has completed no turn (see mpi_events.hpp) for half a second: the MPI
// call that it is in, and what that call waits for. Hangs are diagnosed from these. docs/trace-format.md gives the
// bytes.

#include <cstdint>
#include <functional>
#include <vector>

#include "format/mpi_events.hpp"
#include "format/trace_records.hpp"

namespace mpisample::format {

/// Each record supersedes the earlier ones of its thread.
struct Standstill {
    enum class Activity : std::uint8_t { moved_on, outside_mpi, in_call, polling };

    ThreadId thread = 0;
    Activity activity = Activity::moved_on;
    std::uint64_t last_turn_ticks = 0;  ///< When its last turn ended.
    std::uint64_t since_ticks = 0;      ///< When the call began. Otherwise the same as `last_turn_ticks`.
    CallPathId path = no_call_path;     ///< Of the call, or of a poll.
    std::vector<mpi::Event> pending{};  ///< The operations that the call waits for. Some may have completed.
    bool has_more_pending = false;
    bool takes_any = false;
    bool has_finalized = false;

    /// If set, `counts` has every counter of the rank that has changed since the file's earlier records.
    bool has_counts = false;
    std::vector<std::pair<mpi::CounterKey, std::uint64_t>> counts{};
};

void add_standstill(Writer& writer, const Standstill& standstill);

/// Visits them in the file's order. Those that are damaged, or whose thread is not defined, are skipped.
void read_standstills(Reader& reader, const std::function<void(const Standstill&)>& visit);

}  // namespace mpisample::format
