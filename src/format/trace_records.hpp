#pragma once

// What a trace adds to a sample file. docs/trace-format.md gives the bytes.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/records.hpp"

namespace mpisample::format {

class Reader;
class Writer;

/// Counts up from 1 within one file, in the order of definition.
using CallPathId = std::uint32_t;
constexpr CallPathId no_call_path = 0;

enum class FunctionKind : std::uint8_t {
    code = 0,  ///< Known by the address of its entry.
    mpi = 1,
    region = 2,
    counted_mpi = 3,  ///< An MPI call that is not traced. The timeline has only some of its calls.

    /// Not a call but a code address: a caller of a counted call, or a place inside MPI that the call went through.
    caller = 4,
};

constexpr bool is_traced(FunctionKind kind) {
    return kind != FunctionKind::counted_mpi && kind != FunctionKind::caller;
}

/// A node of a call tree: a function, called from one site under one chain of traced callers.
struct CallPath {
    CallPathId caller = no_call_path;
    FunctionKind kind = FunctionKind::code;
    Frame entry;       ///< For FunctionKind::code.
    std::string name;  ///< For the other kinds.
    std::optional<Frame> site;
    bool callers_unknown = false;  ///< The tree was full, or the call could only be counted.
};

/// A trace's times are ticks of a hardware counter. Simultaneous readings of that counter and of the file's clock let a
/// reader convert them.
struct ClockReading {
    std::uint64_t ticks = 0;
    std::int64_t time_ns = 0;
};

/// What one path has added since its last record.
struct PathCounts {
    CallPathId path = no_call_path;
    std::uint64_t calls = 0;
    std::uint64_t total_ticks = 0;
    std::uint64_t self_ticks = 0;
};

/// One call, or `count` repeated calls of the same path that were *folded* (merged) into one entry to save space. An
/// entry comes after those of its callees.
struct TimelineEntry {
    CallPathId path = no_call_path;
    std::uint32_t depth = 0;  ///< How many traced calls were open around it.
    std::uint64_t start_ticks = 0;
    std::uint64_t end_ticks = 0;
    std::uint64_t count = 1;
    std::uint64_t busy_ticks = 0;  ///< The time inside the calls, without that between folded calls.
    bool hidden = false;           ///< Too short or too deep for the timeline, and kept only for its payload.
    bool unfinished = false;       ///< The thread ended inside it.
    std::span<const std::uint8_t> payload;
};

/// Calls that a trace lacks in some way.
struct TraceLosses {
    std::uint64_t filtered = 0;          ///< Counted and timed, but too short or too deep for the timeline.
    std::uint64_t dropped_at_limit = 0;  ///< Counted and timed, but past a limit on size, or the disk was stalled.
    std::uint64_t dropped_in_ring = 0;   ///< Counted and timed, but the wrapper did not take them in time.
    std::uint64_t untimed = 0;           ///< Counted only.
    std::uint64_t uncounted = 0;

    TraceLosses& operator+=(const TraceLosses& other);
};

/// A call that had not returned.
struct OpenCall {
    CallPathId path = no_call_path;
    std::uint64_t start_ticks = 0;
    std::uint64_t callee_ticks = 0;  ///< In those of its callees that had returned.
    std::vector<std::uint8_t> payload;
};

/// A thread's state at one moment. It replaces the earlier ones of that thread, except that `counts` add up.
struct ThreadProgress {
    ThreadId thread = 0;
    std::uint64_t now_ticks = 0;
    std::vector<PathCounts> counts;
    std::vector<OpenCall> open_calls;  ///< Outermost first.
    TraceLosses losses;
    std::uint64_t first_drop_ticks = 0;  ///< 0 if nothing was dropped.
};

/// Which of a module's functions that the user chose for tracing were patched, and why the others were not.
struct PatchOutcome {
    struct Skipped {
        std::uint64_t address = 0;
        std::string reason;
    };
    ModuleId module = 0;
    std::uint64_t patched = 0;
    std::vector<Skipped> skipped;
    std::vector<std::uint64_t> entries{};  ///< Of those that were patched, unless they are too many to list.
};

/// `first` is the id of the first path.
void add_call_paths(Writer& writer, CallPathId first, std::span<const CallPath> paths);

/// Says that the user asked for a trace, or that the program has regions. Other files have only counted MPI calls.
void mark_as_traced(Writer& writer);
void add_clock_reading(Writer& writer, ClockReading reading);
void add_thread_progress(Writer& writer, const ThreadProgress& progress);
void add_patch_outcome(Writer& writer, const PatchOutcome& outcome);

/// Gathers one thread's entries into a record.
class TimelineBatch {
public:
    explicit TimelineBatch(ThreadId thread) : thread_(thread) {}

    void add(const TimelineEntry& entry);
    std::size_t size() const { return shapes_.size + times_.size + payloads_.size; }

    /// Writes the record, unless there are no entries, and leaves the batch empty.
    void write(Writer& writer);

private:
    /// A byte buffer with one capacity check for each entry. Timelines have millions of entries a second, for which a
    /// push_back for each byte is too slow.
    struct Column {
        std::vector<std::uint8_t> bytes;
        std::size_t size = 0;

        /// Room for at least this many more bytes. Pass the end of what was written to close().
        std::uint8_t* open(std::size_t most);
        void close(const std::uint8_t* end) { size = static_cast<std::size_t>(end - bytes.data()); }
    };
    struct LastPayload {
        std::uint64_t record = 0;
        std::vector<std::uint8_t> bytes;
    };
    void add_payload(CallPathId path, std::span<const std::uint8_t> payload);

    ThreadId thread_;
    Column shapes_, times_, payloads_;
    std::vector<LastPayload> last_payloads_;  ///< By path.
    std::uint64_t record_ = 1;
    std::uint64_t last_end_ticks_ = 0;
};

/// All of a trace but its timelines. Every id in it is defined.
struct TraceSummary {
    std::vector<std::optional<CallPath>> paths;  ///< By id. Empty for id 0, and for paths that were lost to damage.
    std::vector<ClockReading> clock;             ///< Rising in both ticks and time.
    std::map<ThreadId, ThreadProgress> threads;  ///< With one sum in `counts` for each path.
    std::vector<PatchOutcome> patches;
    bool damaged = false;

    bool defines(CallPathId path) const { return path < paths.size() && paths[path].has_value(); }
};

bool has_trace(const Reader& reader);
TraceSummary read_trace_summary(Reader& reader);

/// Visits only entries whose path and thread are defined. Returns false if it had to leave any out.
bool read_trace_timelines(Reader& reader, const TraceSummary& summary,
                          const std::function<void(ThreadId, const TimelineEntry&)>& visit);

}  // namespace mpisample::format
