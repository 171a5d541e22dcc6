#pragma once

// The traced calls of one rank, with names and with times on the run's clock.

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "format/trace_records.hpp"

namespace mpisample::model {

struct TracedFunction {
    std::string name;
    format::FunctionKind kind = format::FunctionKind::code;
    std::string library;          ///< The file's base name, for FunctionKind::code.
    std::string unmarked_name{};  ///< As the debug information has it, for FunctionKind::code.

    bool operator<(const TracedFunction& other) const {
        return std::tie(name, kind, library) < std::tie(other.name, other.kind, other.library);
    }
};

/// One entry of a timeline: a call, or `count` folded ones.
struct TracedCall {
    static constexpr std::uint32_t no_site = std::numeric_limits<std::uint32_t>::max();

    std::int64_t start_ns = 0;  ///< A call lies within its caller, and siblings never overlap.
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
    bool interleaved = false;  ///< A folded entry that alternated with its siblings, so its position is made up.
    bool chosen = true;        ///< It is of a chosen thread and region, and overlaps the time between --from and --to.
    bool counted = true;       ///< It also begins in that time, so the counts of adjacent time ranges add up.
};

/// Exact, for the chosen threads and region, whatever the timeline lacks. `total_ns` counts a recursion once.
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
    std::vector<std::string> functions{};  ///< Those that were patched, unless they were too many to list.
    format::Module module{};
};

struct RankTrace {
    format::Header header;
    std::vector<TracedFunction> functions;
    std::vector<std::string> sites;    ///< `caller (file:line)`, or as much of that as is known.
    std::vector<ThreadTrace> threads;  ///< Those that made a traced call. Empty if the rank was not traced.
    std::vector<PatchedLibrary> libraries;
    format::TraceLosses losses;
    std::optional<std::int64_t> first_drop_ns;  ///< The timelines lack calls and payloads that ended after this.
};

enum class TraceDetail : std::uint8_t {
    totals,  ///< No timelines.
    chosen,  ///< Only the threads and calls that are chosen.
    all,     ///< Also those that are not chosen, without which messages cannot be matched.
};

/// The RankTrace already has its names and totals. The payload is valid until the visitor returns.
using CallVisitor =
    std::function<void(const RankTrace&, ThreadTrace&, const TracedCall&, std::span<const std::uint8_t> payload)>;

}  // namespace mpisample::model
