#pragma once

// The traced calls of one rank, with names and with times in nanoseconds.

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/trace_records.hpp"
#include "model/code_names.hpp"
#include "model/run.hpp"

namespace mpisample::analysis {

struct TracedFunction {
    std::string name;
    format::FunctionKind kind = format::FunctionKind::code;
    std::string library;  ///< The file's base name, for FunctionKind::code.
};

/// One entry of a timeline: a call, or `count` folded ones.
struct TracedCall {
    static constexpr std::uint32_t no_site = std::numeric_limits<std::uint32_t>::max();

    std::int64_t start_ns =
        0;  ///< Since Header::start_unix_ns. A call lies within its caller, and siblings never overlap.
    std::int64_t end_ns = 0;
    std::int64_t busy_ns = 0;  ///< Inside the calls. Less than the span only where they are folded.
    std::uint64_t count = 1;
    std::uint64_t payload_offset = 0;
    std::uint32_t payload_size = 0;
    std::uint32_t function = 0;    ///< In RankTrace::functions.
    std::uint32_t site = no_site;  ///< In RankTrace::sites.
    std::uint32_t depth = 0;       ///< 0, or at most one more than that of the entry before it.
    bool hidden = false;       ///< Below --trace-min-duration or --trace-depth: use its payload, but do not draw it.
    bool unfinished = false;   ///< It had not returned when its thread or the recording ended.
    bool interleaved = false;  ///< Folded in turn with its siblings, so its place among them is not a measured one.
};

/// Exact, whatever the timeline lacks. `total_ns` counts a recursion once.
struct FunctionTotals {
    std::uint64_t calls = 0;
    std::int64_t total_ns = 0;
    std::int64_t self_ns = 0;
};

struct ThreadTrace {
    format::ThreadId id = 0;
    format::Thread thread;
    std::vector<TracedCall> calls;  ///< In order of start, each caller before its callees.
    std::vector<std::uint8_t> payloads;
    std::vector<std::pair<std::uint32_t, FunctionTotals>> totals;  ///< By function.

    std::span<const std::uint8_t> payload(const TracedCall& call) const {
        return std::span(payloads).subspan(call.payload_offset, call.payload_size);
    }
};

struct PatchedLibrary {
    struct Skipped {
        std::string function, reason;
    };
    std::string path;
    std::uint64_t patched = 0;
    std::vector<Skipped> skipped;
};

struct RankTrace {
    format::Header header;
    std::vector<TracedFunction> functions;
    std::vector<std::string> sites;    ///< `caller (file:line)`, or as much of that as is known.
    std::vector<ThreadTrace> threads;  ///< Those that made a traced call. Empty if the rank was not traced.
    std::vector<PatchedLibrary> libraries;
    format::TraceLosses losses;
    std::optional<std::int64_t> first_drop_ns;  ///< The timelines lack calls and payloads that ended after this.
    std::vector<std::string> warnings;          ///< What the user has to be told: damage and losses.
    std::vector<std::string> notes;             ///< What the recorder had to say.
};

enum class TraceDetail {
    totals,
    timeline,
    window,  ///< Of the timeline, only the calls that reach into the selection's window.
};

/// The traces of a run's chosen ranks, named once and read one rank at a time.
class Traces {
public:
    /// `run` has to outlive it. Of the selection it applies the threads and symbols, and to the totals the region.
    Traces(const Run& run, const Selection& selection);

    /// Whether no file has a trace.
    bool empty() const { return empty_; }

    /// What can be read of run.files[index]. Add its start_ns for the run's clock. May run on several threads at once.
    RankTrace read(std::size_t index, TraceDetail detail = TraceDetail::timeline) const;

private:
    const Run& run_;
    Selection selection_;
    bool empty_ = true;
    CodeNames names_;
};

}  // namespace mpisample::analysis
