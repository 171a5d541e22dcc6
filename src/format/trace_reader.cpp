#include <algorithm>
#include <array>

#include "format/fields.hpp"
#include "format/reader.hpp"
#include "format/trace_layout.hpp"
#include "format/trace_records.hpp"

namespace mpisample::format {
namespace {

/// Each function reads one record, and keeps what came before a fault in it.
class TraceSummaryReader {
public:
    explicit TraceSummaryReader(const Contents& contents) : contents_(contents) {}

    void read(std::uint32_t kind, base::Bytes payload) {
        FieldReader in(payload);
        if (kind == trace_record::paths) read_paths(in);
        if (kind == trace_record::clock) read_clock(in);
        if (kind == trace_record::progress) read_progress(in);
        if (kind == trace_record::patches) read_patches(in);
        summary_.damaged |= !in.ok();
    }

    TraceSummary finish() {
        for (const auto& [key, counts] : sums_) summary_.threads[key.first].counts.push_back(counts);
        return std::move(summary_);
    }

private:
    ModuleId read_module(FieldReader& in) const {
        const ModuleId module = in.number32();
        if (module >= contents_.modules.size()) in.fail();
        return module;
    }

    Frame read_address(FieldReader& in) const { return {read_module(in), in.uleb128()}; }

    void read_paths(FieldReader& in) {
        std::uint64_t id = in.number(limit::call_paths);
        if (id == no_call_path || id < summary_.paths.size()) in.fail();
        for (; in.remaining() > 0; ++id) {
            CallPath path;
            path.caller = static_cast<CallPathId>(id - in.number(id));
            path.kind = static_cast<FunctionKind>(in.number(UINT8_MAX));
            const std::uint64_t flags = in.uleb128();
            if (path.kind == FunctionKind::code) {
                path.entry = read_address(in);
            } else {
                path.name = in.text();
            }
            if ((flags & path_flag::has_site) != 0) path.site = read_address(in);
            path.callers_unknown = (flags & path_flag::callers_unknown) != 0;
            if (id > limit::call_paths || path.caller == id) in.fail();
            if (!in.ok()) return;
            if (path.caller != no_call_path && !summary_.defines(path.caller)) {
                path.caller = no_call_path;
                path.callers_unknown = summary_.damaged = true;
            }
            summary_.paths.resize(id);
            summary_.paths.emplace_back(std::move(path));
        }
    }

    void read_clock(FieldReader& in) {
        const ClockReading reading{in.uleb128(), in.time()};
        std::vector<ClockReading>& clock = summary_.clock;
        if (in.ok() &&
            (clock.empty() || (reading.ticks > clock.back().ticks && reading.time_ns > clock.back().time_ns))) {
            clock.push_back(reading);
        }
    }

    void read_progress(FieldReader& in) {
        ThreadProgress progress;
        progress.thread = in.number32();
        progress.now_ticks = in.uleb128();
        progress.losses = {in.uleb128(), in.uleb128(), in.uleb128(), in.uleb128(), in.uleb128()};
        progress.first_drop_ticks = in.uleb128();
        if (!in.ok() || progress.thread >= contents_.threads.size()) return in.fail();
        read_counts(in, progress.thread);
        for (std::uint64_t left = in.number(limit::call_depth); left > 0; --left) {
            OpenCall call{in.number32(), in.uleb128(), in.uleb128(), {}};
            append(call.payload, in.bytes());
            if (!summary_.defines(call.path)) in.fail();
            if (!in.ok()) break;
            progress.open_calls.push_back(std::move(call));
        }
        summary_.threads[progress.thread] = std::move(progress);
    }

    void read_counts(FieldReader& in, ThreadId thread) {
        CallPathId path = no_call_path;
        for (std::uint64_t left = in.uleb128(); left > 0; --left) {
            path += static_cast<CallPathId>(in.signed_number());
            const PathCounts added{path, in.uleb128(), in.uleb128(), in.uleb128()};
            if (!in.ok()) return;
            if (!summary_.defines(path)) {
                summary_.damaged = true;
                continue;
            }
            PathCounts& sum = sums_[{thread, path}];
            sum = {path, sum.calls + added.calls, sum.total_ticks + added.total_ticks,
                   sum.self_ticks + added.self_ticks};
        }
    }

    void read_patches(FieldReader& in) {
        PatchOutcome outcome{read_module(in), in.uleb128(), {}};
        while (in.remaining() > 0) {
            PatchOutcome::Skipped function{in.uleb128(), in.text()};
            if (function.reason.empty()) {
                outcome.entries.push_back(function.address);
            } else {
                outcome.skipped.push_back(std::move(function));
            }
            if (++skipped_ > limit::skipped_functions) in.fail();
        }
        if (in.ok()) summary_.patches.push_back(std::move(outcome));
    }

    const Contents& contents_;
    TraceSummary summary_;
    std::map<std::pair<ThreadId, CallPathId>, PathCounts> sums_;
    std::uint64_t skipped_ = 0;
};

/// Reads the entries of one record from its three columns.
class TimelineColumns {
public:
    explicit TimelineColumns(FieldReader& record)
        : shapes_(record.bytes()), times_(record.bytes()), payloads_(record.bytes()) {}

    bool has_more() const { return ok() && shapes_.remaining() > 0; }
    bool ok() const { return shapes_.ok() && times_.ok() && payloads_.ok(); }

    /// Its payload lasts until the next call.
    TimelineEntry next() {
        const std::uint64_t head = shapes_.uleb128();
        TimelineEntry entry;
        entry.path = static_cast<CallPathId>(shapes_.checked(head >> entry_flag::bits, limit::call_paths));
        entry.depth = static_cast<std::uint32_t>(shapes_.number(limit::call_depth));
        entry.hidden = (head & entry_flag::hidden) != 0;
        entry.unfinished = (head & entry_flag::unfinished) != 0;
        if ((head & entry_flag::has_payload) != 0) entry.payload = read_payload(entry.path);
        entry.end_ticks = last_end_ticks_ += static_cast<std::uint64_t>(times_.signed_number());
        entry.busy_ticks = times_.number(entry.end_ticks);
        entry.start_ticks = entry.end_ticks - entry.busy_ticks;
        if ((head & entry_flag::folded) != 0) {
            entry.count = times_.number(limit::weight);
            entry.busy_ticks = times_.uleb128();
        }
        return entry;
    }

private:
    base::Bytes read_payload(CallPathId path) {
        const base::Bytes differences = payloads_.take(shapes_.uleb128());
        Buffer& payload = last_payloads_[path];
        if (payload.size() != differences.size()) payload.assign(differences.size(), 0);
        std::ranges::transform(payload, differences, payload.begin(), std::plus<std::uint8_t>());
        return payload;
    }

    FieldReader shapes_, times_, payloads_;
    std::map<CallPathId, Buffer> last_payloads_;
    std::uint64_t last_end_ticks_ = 0;
};

}  // namespace

bool has_trace(const Reader& reader) {
    if (reader.contents().header.format_version >= 3) return reader.has_extension(trace_record::traced);
    return reader.has_extension(trace_record::clock) || reader.has_extension(trace_record::paths) ||
           reader.has_extension(trace_record::patches);
}

TraceSummary read_trace_summary(Reader& reader) {
    constexpr std::array kinds = {trace_record::paths, trace_record::clock, trace_record::progress,
                                  trace_record::patches};
    TraceSummaryReader summary(reader.contents());
    reader.read_extensions(kinds, [&](std::uint32_t kind, base::Bytes payload) { summary.read(kind, payload); });
    return summary.finish();
}

bool read_trace_timelines(Reader& reader, const TraceSummary& summary,
                          const std::function<void(ThreadId, const TimelineEntry&)>& visit) {
    bool whole = true;
    reader.read_extensions(std::array{trace_record::timeline}, [&](std::uint32_t, base::Bytes payload) {
        FieldReader in(payload);
        const ThreadId thread = in.number32();
        if (thread >= reader.contents().threads.size()) in.fail();
        TimelineColumns columns(in);
        while (in.ok() && columns.has_more()) {
            const TimelineEntry entry = columns.next();
            if (columns.ok() && summary.defines(entry.path)) {
                visit(thread, entry);
            } else {
                whole = false;
            }
        }
        whole &= in.ok() && columns.ok();
    });
    return whole;
}

}  // namespace mpisample::format
