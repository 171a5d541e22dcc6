#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "model/calls/named_paths.hpp"
#include "model/calls/nesting.hpp"
#include "model/calls/tick_scale.hpp"
#include "model/calls/trace.hpp"
#include "model/parallel.hpp"

namespace mpisample::analysis {
namespace {

constexpr std::size_t most_timeline_entries = 30'000'000;
constexpr std::size_t most_payload_bytes = std::size_t{2} << 30;

/// Room past those limits for the calls that were open when they were reached.
constexpr std::size_t most_open_calls = 1 << 16;

/// On the file's clock.
struct TraceWindow {
    std::int64_t from_ns = -TickScale::largest_ns, to_ns = TickScale::largest_ns;
};

void add_saturating(std::int64_t& sum, std::int64_t ns) {
    sum = std::min(sum + ns, TickScale::largest_ns);
}

class RankTraceBuilder {
public:
    RankTraceBuilder(format::Reader& reader, const format::TraceSummary& summary, const Selection& selection,
                     const CodeNames& names, RankTrace& trace)
        : reader_(reader),
          summary_(summary),
          selection_(selection),
          trace_(trace),
          scale_(summary.clock),
          paths_(name_paths(reader.contents(), summary, names, selection.region, trace)) {}

    void add_totals() {
        for (const auto& [id, progress] : summary_.threads) {
            ThreadTrace* thread = find_thread(id);
            if (thread == nullptr) continue;
            std::map<std::uint32_t, FunctionTotals> totals;
            for (const format::PathCounts& counts : progress.counts) add_counts(counts, totals);
            std::uint64_t open_callee_ticks = 0;
            for (auto call = progress.open_calls.rbegin(); call != progress.open_calls.rend(); ++call) {
                const std::uint64_t ticks = progress.now_ticks - std::min(call->start_ticks, progress.now_ticks);
                add_counts({call->path, 0, ticks, ticks - std::min(ticks, call->callee_ticks + open_callee_ticks)},
                           totals);
                open_callee_ticks = ticks;
            }
            thread->totals.assign(totals.begin(), totals.end());
            trace_.losses += progress.losses;
            if (progress.first_drop_ticks != 0) note_drop(scale_.time_ns(progress.first_drop_ticks));
        }
    }

    /// False if there was damage.
    bool add_timelines(TraceWindow window) {
        window_ = window;
        const bool whole = format::read_trace_timelines(
            reader_, summary_,
            [this](format::ThreadId id, const format::TimelineEntry& entry) { add_entry(id, entry); });
        for (const auto& [id, progress] : summary_.threads) add_open_calls(progress);
        for (auto& [id, thread] : threads_) nest_calls(thread.calls);
        return whole;
    }

    void finish() {
        for (auto& [id, thread] : threads_) trace_.threads.push_back(std::move(thread));
        if (!cut_ns_) return;
        note_drop(*cut_ns_);
        trace_.warnings.push_back(
            fmt::format("the timeline is too large to hold, and is cut after {:.3f} s; "
                        "`graph --from` shows the rest",
                        static_cast<double>(*cut_ns_) / 1e9));
    }

private:
    ThreadTrace* find_thread(format::ThreadId id) {
        const format::Thread& definition = reader_.contents().threads[id];
        if (selection_.threads == ThreadChoice::main && definition.number != 0) return nullptr;
        const auto [thread, is_new] = threads_.try_emplace(id);
        if (is_new) thread->second = {id, definition, {}, {}, {}};
        return &thread->second;
    }

    void add_counts(const format::PathCounts& counts, std::map<std::uint32_t, FunctionTotals>& totals) const {
        const NamedPath& path = paths_[counts.path];
        if (!path.is_chosen) return;
        FunctionTotals& sum = totals[path.function];
        sum.calls += counts.calls;
        add_saturating(sum.self_ns, scale_.duration_ns(counts.self_ticks));
        if (!path.is_recursion) add_saturating(sum.total_ns, scale_.duration_ns(counts.total_ticks));
    }

    void note_drop(std::int64_t time_ns) {
        trace_.first_drop_ns = std::min(trace_.first_drop_ns.value_or(time_ns), time_ns);
    }

    bool has_room_for(const TracedCall& call) {
        if (entries_ < most_timeline_entries && payload_bytes_ < most_payload_bytes) return true;
        if (!cut_ns_) cut_ns_ = call.start_ns;
        return call.start_ns < *cut_ns_ && ++entries_past_limit_ <= most_open_calls;
    }

    void add_entry(format::ThreadId id, const format::TimelineEntry& entry) {
        TracedCall call;
        call.start_ns = scale_.time_ns(entry.start_ticks);
        call.end_ns = scale_.time_ns(entry.end_ticks);
        ThreadTrace* thread = find_thread(id);
        if (thread == nullptr || call.end_ns < window_.from_ns || call.start_ns > window_.to_ns) return;
        if (!has_room_for(call)) return;
        call.busy_ns = entry.count == 1 ? call.end_ns - call.start_ns : scale_.duration_ns(entry.busy_ticks);
        call.count = entry.count;
        call.function = paths_[entry.path].function;
        call.site = paths_[entry.path].site;
        call.depth = entry.depth;
        call.hidden = entry.hidden;
        call.unfinished = entry.unfinished;
        if (!cut_ns_) {
            call.payload_offset = thread->payloads.size();
            call.payload_size = static_cast<std::uint32_t>(entry.payload.size());
            thread->payloads.insert(thread->payloads.end(), entry.payload.begin(), entry.payload.end());
        }
        thread->calls.push_back(call);
        ++entries_;
        payload_bytes_ += call.payload_size;
    }

    void add_open_calls(const format::ThreadProgress& progress) {
        const ThreadTrace* thread = find_thread(progress.thread);
        if (thread == nullptr) return;
        for (std::size_t depth = count_still_open(progress, thread->calls); depth-- > 0;) {
            const format::OpenCall& call = progress.open_calls[depth];
            format::TimelineEntry entry;
            entry.path = call.path;
            entry.depth = static_cast<std::uint32_t>(depth);
            entry.start_ticks = call.start_ticks;
            entry.end_ticks = std::max(call.start_ticks, progress.now_ticks);
            entry.unfinished = true;
            entry.payload = call.payload;
            add_entry(progress.thread, entry);
        }
    }

    /// A file that was cut short may have a timeline that is newer than its last list of open calls.
    std::size_t count_still_open(const format::ThreadProgress& progress, const std::vector<TracedCall>& calls) const {
        std::size_t open = progress.open_calls.size();
        for (const TracedCall& call : calls) {
            if (call.depth < open && call.end_ns > scale_.time_ns(progress.open_calls[call.depth].start_ticks)) {
                open = call.depth;
            }
        }
        return open;
    }

    format::Reader& reader_;
    const format::TraceSummary& summary_;
    const Selection& selection_;
    RankTrace& trace_;
    TickScale scale_;
    std::vector<NamedPath> paths_;
    std::map<format::ThreadId, ThreadTrace> threads_;
    TraceWindow window_;
    std::size_t entries_ = 0, entries_past_limit_ = 0, payload_bytes_ = 0;
    std::optional<std::int64_t> cut_ns_;
};

TraceWindow window_in(const RunFile& file, const Selection& selection) {
    const auto on_file_clock = [&](std::int64_t ns) {
        return std::clamp(ns, -2 * TickScale::largest_ns, 2 * TickScale::largest_ns) - file.start_ns;
    };
    return {on_file_clock(selection.from_ns), on_file_clock(selection.to_ns)};
}

std::vector<std::string> describe_losses(const format::TraceLosses& losses, TraceDetail detail) {
    std::vector<std::string> lines;
    const auto add = [&](std::uint64_t calls, const char* what) {
        if (calls != 0) lines.push_back(fmt::format("{} calls {}", calls, what));
    };
    add(losses.uncounted, "were not counted: a thread called more different functions than its tables hold");
    add(losses.untimed,
        "were counted but not timed: they came from generated code or from too many places, were nested too deeply, "
        "or their signal handler interrupted the tracer");
    const char* effect = detail == TraceDetail::totals ? "are counted and timed, but were dropped from the timeline"
                                                       : "were dropped from the timeline";
    add(losses.dropped_at_limit,
        fmt::format("{}, which is cut at --trace-max-size or --max-size, or where the disk was stalled or nearly full",
                    effect)
            .c_str());
    add(losses.dropped_in_ring, fmt::format("{} while the wrapper was not running", effect).c_str());
    return lines;
}

}  // namespace

Traces::Traces(const Run& run, const Selection& selection) : run_(run), selection_(selection) {
    std::mutex mutex;
    for_each_index(run.files.size(), selection.jobs, "reading traces", [&](std::size_t index, unsigned) {
        format::Reader reader(run.files[index].path, run.files[index].size);
        if (!format::has_trace(reader)) return;
        const format::TraceSummary summary = format::read_trace_summary(reader);
        const std::scoped_lock lock(mutex);
        empty_ = false;
        add_trace_addresses(reader.contents(), summary, names_);
    });
    symbols::Options options = symbol_options(run, selection);
    options.lines = true;
    if (!empty_) names_.resolve(options, selection.jobs);
}

RankTrace Traces::read(std::size_t index, TraceDetail detail) const {
    const RunFile& file = run_.files[index];
    format::Reader reader(file.path, file.size);
    RankTrace trace;
    trace.header = reader.contents().header;
    trace.notes = reader.contents().notes;
    if (!format::has_trace(reader)) return trace;

    const format::TraceSummary summary = format::read_trace_summary(reader);
    bool whole = !summary.damaged && summary.clock.size() >= 2;
    if (summary.clock.size() >= 2) {
        RankTraceBuilder builder(reader, summary, selection_, names_, trace);
        builder.add_totals();
        if (detail == TraceDetail::timeline) whole &= builder.add_timelines({});
        if (detail == TraceDetail::window) whole &= builder.add_timelines(window_in(file, selection_));
        builder.finish();
    }
    if (!whole || reader.damage().bytes != 0) {
        trace.first_drop_ns = 0;
        trace.warnings.emplace_back("the file is damaged, and its trace lacks an unknown number of calls");
    } else if (!reader.contents().ending) {
        trace.warnings.push_back(fmt::format("the recording has no end, so its trace stops after {:.3f} s",
                                             static_cast<double>(reader.contents().last_time_ns) / 1e9));
    }
    for (std::string& line : describe_losses(trace.losses, detail)) trace.warnings.push_back(std::move(line));
    return trace;
}

}  // namespace mpisample::analysis
