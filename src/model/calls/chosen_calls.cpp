#include "model/calls/chosen_calls.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "model/calls/named_paths.hpp"
#include "model/calls/nesting.hpp"
#include "model/calls/tick_scale.hpp"

namespace mpisample::model {
namespace {

constexpr std::size_t most_timeline_entries = 30'000'000;
constexpr std::size_t most_payload_bytes = std::size_t{2} << 30;

/// Room past those limits for the calls that were open when they were reached.
constexpr std::size_t most_open_calls = 1 << 16;

constexpr const char* damaged_trace = "the trace is damaged, and lacks an unknown number of calls";

bool is_damaged(const format::Reader& reader, const format::TraceSummary& summary) {
    const bool lost_its_clock = summary.clock.size() < 2 && !summary.threads.empty() && reader.contents().ending;
    return summary.damaged || lost_its_clock || reader.damage().bytes != 0;
}

void add_saturating(std::int64_t& sum, std::int64_t ns) {
    sum = std::min(sum + ns, TickScale::largest_ns);
}

void note_drop(RankTrace& trace, std::int64_t time_ns) {
    trace.first_drop_ns = std::min(trace.first_drop_ns.value_or(time_ns), time_ns);
}

class CallStream {
public:
    CallStream(const ChosenCalls& source, const format::TraceSummary& summary, RankTrace& trace)
        : source_(source),
          summary_(summary),
          trace_(trace),
          scale_(summary.clock),
          paths_(name_paths(source.reader.contents(), summary, source.names, source.selection, trace)) {
        for (const auto& [id, progress] : summary.threads) {
            const auto is_traced = [&](const format::PathCounts& counts) { return paths_[counts.path].is_traced; };
            if (!progress.counts.empty() && std::ranges::none_of(progress.counts, is_traced)) continue;
            Thread& thread = find_thread(id);
            thread.open_calls = progress.open_calls;
            if (progress.first_drop_ticks != 0) note_drop(trace, time_ns(progress.first_drop_ticks));
            if (source.selection.takes(thread.trace.thread)) add_totals(progress, thread.trace);
        }
    }

    /// False if there was damage.
    bool read_timelines(const CallVisitor& visit) {
        const bool whole = format::read_trace_timelines(
            source_.reader, summary_, [&](format::ThreadId id, const format::TimelineEntry& entry) {
                if (!paths_[entry.path].is_traced) return;
                Thread& thread = find_thread(id);
                // A file that was cut short may have a timeline that is newer than its last list of open calls.
                if (entry.depth < thread.open_calls.size() &&
                    entry.end_ticks > thread.open_calls[entry.depth].start_ticks) {
                    thread.open_calls = thread.open_calls.first(entry.depth);
                }
                visit(trace_, thread.trace, call_of(thread, entry), entry.payload);
            });
        for (const auto& [id, progress] : summary_.threads) {
            if (progress.open_calls.empty()) continue;
            Thread& thread = find_thread(id);
            for (std::size_t depth = thread.open_calls.size(); depth-- > 0;) {
                const format::OpenCall& call = thread.open_calls[depth];
                format::TimelineEntry entry;
                entry.path = call.path;
                entry.depth = static_cast<std::uint32_t>(depth);
                entry.start_ticks = call.start_ticks;
                entry.end_ticks = std::max(call.start_ticks, progress.now_ticks);
                entry.unfinished = true;
                visit(trace_, thread.trace, call_of(thread, entry), call.payload);
            }
        }
        return whole;
    }

    void finish() {
        for (auto& [id, thread] : threads_) trace_.threads.push_back(std::move(thread.trace));
    }

private:
    struct Thread {
        ThreadTrace trace;
        std::span<const format::OpenCall> open_calls;
    };

    std::int64_t time_ns(std::uint64_t ticks) const { return source_.file.start_ns + scale_.time_ns(ticks); }

    Thread& find_thread(format::ThreadId id) {
        const auto [thread, is_new] = threads_.try_emplace(id);
        if (is_new) thread->second.trace = {id, source_.reader.contents().threads[id], {}, {}, {}};
        return thread->second;
    }

    void add_totals(const format::ThreadProgress& progress, ThreadTrace& thread) {
        std::map<std::uint32_t, FunctionTotals> totals;
        for (const format::PathCounts& counts : progress.counts) add_counts(counts, totals);
        std::uint64_t open_callee_ticks = 0;
        for (auto call = progress.open_calls.rbegin(); call != progress.open_calls.rend(); ++call) {
            const std::uint64_t ticks = progress.now_ticks - std::min(call->start_ticks, progress.now_ticks);
            add_counts({call->path, 0, ticks, ticks - std::min(ticks, call->callee_ticks + open_callee_ticks)}, totals);
            open_callee_ticks = ticks;
        }
        thread.totals.assign(totals.begin(), totals.end());
        trace_.losses += progress.losses;
    }

    void add_counts(const format::PathCounts& counts, std::map<std::uint32_t, FunctionTotals>& totals) const {
        const NamedPath& path = paths_[counts.path];
        if (!path.is_chosen) return;
        FunctionTotals& sum = totals[path.function];
        sum.calls += counts.calls;
        add_saturating(sum.self_ns, scale_.duration_ns(counts.self_ticks));
        if (!path.is_recursion) add_saturating(sum.total_ns, scale_.duration_ns(counts.total_ticks));
    }

    TracedCall call_of(const Thread& thread, const format::TimelineEntry& entry) const {
        const Selection& selection = source_.selection;
        const NamedPath& path = paths_[entry.path];
        TracedCall call;
        call.start_ns = time_ns(entry.start_ticks);
        call.end_ns = time_ns(entry.end_ticks);
        call.busy_ns = entry.count == 1 ? call.end_ns - call.start_ns : scale_.duration_ns(entry.busy_ticks);
        call.count = entry.count;
        call.function = path.function;
        call.site = path.site;
        call.depth = entry.depth;
        call.hidden = entry.hidden;
        call.unfinished = entry.unfinished;
        call.chosen =
            path.is_chosen && selection.takes(thread.trace.thread) && selection.overlaps(call.start_ns, call.end_ns);
        call.counted = call.chosen && selection.contains(call.start_ns);
        return call;
    }

    const ChosenCalls& source_;
    const format::TraceSummary& summary_;
    RankTrace& trace_;
    TickScale scale_;
    std::vector<NamedPath> paths_;
    std::map<format::ThreadId, Thread> threads_;
};

/// Keeps a rank's calls in their threads, as far as there is room.
struct HeldCalls {
    std::size_t entries = 0, entries_past_limit = 0, payload_bytes = 0;
    std::optional<std::int64_t> cut_ns;

    void add(ThreadTrace& thread, TracedCall call, std::span<const std::uint8_t> payload) {
        if (!cut_ns && (entries >= most_timeline_entries || payload_bytes >= most_payload_bytes))
            cut_ns = call.start_ns;
        if (cut_ns && (call.start_ns >= *cut_ns || ++entries_past_limit > most_open_calls)) return;
        if (!cut_ns) {
            call.payload_offset = thread.payloads.size();
            call.payload_size = static_cast<std::uint32_t>(payload.size());
            thread.payloads.insert(thread.payloads.end(), payload.begin(), payload.end());
        }
        thread.calls.push_back(call);
        ++entries;
        payload_bytes += call.payload_size;
    }
};

}  // namespace

RankTrace ChosenCalls::read(const CallVisitor& visit) const {
    RankTrace trace;
    trace.header = reader.contents().header;
    if (!format::has_trace(reader)) return trace;

    const format::TraceSummary summary = format::read_trace_summary(reader);
    const bool was_told = is_damaged(reader, summary);
    bool whole = summary.clock.size() >= 2;
    if (whole) {
        CallStream stream(*this, summary, trace);
        if (visit) whole = stream.read_timelines(visit) && reader.damage().bytes == 0;
        if (!whole && !was_told) base::tell(fmt::format("rank {}: {}", file.rank, damaged_trace));
        stream.finish();
    }
    if (was_told || !whole) trace.first_drop_ns = file.start_ns;
    return trace;
}

RankTrace ChosenCalls::collect(TraceDetail detail) const {
    if (detail == TraceDetail::totals) return read(nullptr);
    HeldCalls held;
    RankTrace trace = read([&](const RankTrace&, ThreadTrace& thread, const TracedCall& call, base::Bytes payload) {
        if (call.chosen || detail == TraceDetail::all) held.add(thread, call, payload);
    });
    if (detail == TraceDetail::chosen) {
        std::erase_if(trace.threads, [&](const ThreadTrace& thread) { return !selection.takes(thread.thread); });
    }
    for (ThreadTrace& thread : trace.threads) nest_calls(thread.calls);
    if (held.cut_ns) {
        note_drop(trace, *held.cut_ns);
        base::tell(fmt::format(
            "rank {}: the timeline is too large to hold, and is cut after {:.3f} s; `graph` and --from show the rest",
            file.rank, static_cast<double>(*held.cut_ns) / 1e9));
    }
    return trace;
}

std::vector<std::string> trace_warnings(const format::Reader& reader, const format::TraceSummary& summary) {
    format::TraceLosses losses;
    for (const auto& [thread, progress] : summary.threads) losses += progress.losses;
    std::vector<std::string> lines;
    if (is_damaged(reader, summary)) lines.emplace_back(damaged_trace);
    const auto add = [&](std::uint64_t calls, const char* what) {
        if (calls != 0) lines.push_back(fmt::format("{} calls {}", calls, what));
    };
    add(losses.uncounted, "were not counted: a thread called more different functions than its tables hold");
    add(losses.untimed,
        "were counted but not timed: they came from generated code or from too many places, were nested too deeply, "
        "or their signal handler interrupted the tracer");
    add(losses.dropped_at_limit,
        "are counted and timed, but were dropped from the timeline, which is cut at --trace-max-size or --max-size, "
        "or where the disk was stalled or nearly full");
    add(losses.dropped_in_ring,
        "are counted and timed, but were dropped from the timeline while the wrapper was not running");
    return lines;
}

}  // namespace mpisample::model
