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
    caller = 4,       ///< Only a site: one of the places that lead to a counted call, or that it has passed.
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

/// A trace's times are ticks of a counter. These readings of both clocks give their meaning.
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

/// One call, or several that were folded into one entry. Entries follow those of their callees.
struct TimelineEntry {
    CallPathId path = no_call_path;
    std::uint32_t depth = 0;  ///< How many traced calls were open around it.
    std::uint64_t start_ticks = 0;
    std::uint64_t end_ticks = 0;
    std::uint64_t count = 1;
    std::uint64_t busy_ticks = 0;  ///< Inside the calls, as against between them.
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

/// What became of the chosen functions of one module.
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

    /// Does nothing if it is empty, and leaves it so.
    void write(Writer& writer);

private:
    /// Timelines pass millions of entries a second, which a vector's push_back is too slow for.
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
    std::vector<std::optional<CallPath>> paths;  ///< By id. Those that damage took have no value, nor has 0.
    std::vector<ClockReading> clock;             ///< Rising in both ticks and time.
    std::map<ThreadId, ThreadProgress> threads;  ///< With one sum in `counts` for each path.
    std::vector<PatchOutcome> patches;
    bool damaged = false;

    bool defines(CallPathId path) const { return path < paths.size() && paths[path].has_value(); }
};

bool has_trace(const Reader& reader);
TraceSummary read_trace_summary(Reader& reader);

/// Gives only entries whose path and thread are defined, and false if there were others.
bool read_trace_timelines(Reader& reader, const TraceSummary& summary,
                          const std::function<void(ThreadId, const TimelineEntry&)>& visit);

}  // namespace mpisample::format
