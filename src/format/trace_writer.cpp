#include <cstring>

#include "fields.hpp"
#include "mpisample/format/trace_records.hpp"
#include "mpisample/format/writer.hpp"
#include "trace_layout.hpp"

namespace mpisample::format {
namespace {

constexpr std::size_t trace_record_size = 1 << 20;
constexpr std::size_t longest_number = 10;

void put_code_address(Buffer& out, Frame frame) {
    put_number(out, frame.module);
    put_number(out, frame.address);
}

void put_call_path(Buffer& out, CallPathId id, const CallPath& path) {
    put_number(out, id - path.caller);
    put_number(out, static_cast<std::uint8_t>(path.kind));
    put_number(out, (path.site ? path_flag::has_site : 0) | (path.callers_unknown ? path_flag::callers_unknown : 0));
    if (path.kind == FunctionKind::code) {
        put_code_address(out, path.entry);
    } else {
        put_text(out, path.name);
    }
    if (path.site) put_code_address(out, *path.site);
}

/// Timelines pass millions of entries a second, which a vector's push_back is too slow for.
std::uint8_t* put_number_at(std::uint8_t* out, std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) *out++ = static_cast<std::uint8_t>(value | 0x80);
    *out++ = static_cast<std::uint8_t>(value);
    return out;
}

}  // namespace

TraceLosses& TraceLosses::operator+=(const TraceLosses& other) {
    filtered += other.filtered;
    dropped_at_limit += other.dropped_at_limit;
    dropped_in_ring += other.dropped_in_ring;
    untimed += other.untimed;
    uncounted += other.uncounted;
    return *this;
}

void add_call_paths(Writer& writer, CallPathId first, std::span<const CallPath> paths) {
    for (std::size_t next = 0; next < paths.size();) {
        Buffer out;
        put_number(out, first + next);
        for (; next < paths.size() && out.size() < trace_record_size; ++next) {
            put_call_path(out, static_cast<CallPathId>(first + next), paths[next]);
        }
        writer.add_extension(trace_record::paths, out);
    }
}

void add_clock_reading(Writer& writer, ClockReading reading) {
    Buffer out;
    put_number(out, reading.ticks);
    put_time(out, reading.time_ns);
    writer.add_extension(trace_record::clock, out);
}

void add_thread_progress(Writer& writer, const ThreadProgress& progress) {
    const TraceLosses& losses = progress.losses;
    Buffer out;
    for (const std::uint64_t number :
         {std::uint64_t{progress.thread}, progress.now_ticks, losses.filtered, losses.dropped_at_limit,
          losses.dropped_in_ring, losses.untimed, losses.uncounted, progress.first_drop_ticks}) {
        put_number(out, number);
    }
    put_number(out, progress.counts.size());
    std::int64_t previous = 0;
    for (const PathCounts& counts : progress.counts) {
        put_signed(out, counts.path - std::exchange(previous, counts.path));
        for (const std::uint64_t number : {counts.calls, counts.total_ticks, counts.self_ticks})
            put_number(out, number);
    }
    put_number(out, progress.open_calls.size());
    for (const OpenCall& call : progress.open_calls) {
        put_number(out, call.path);
        put_number(out, call.start_ticks);
        put_number(out, call.callee_ticks);
        put_bytes(out, call.payload);
    }
    writer.add_extension(trace_record::progress, out);
}

void add_patch_outcome(Writer& writer, const PatchOutcome& outcome) {
    std::size_t next = 0;
    do {
        Buffer out;
        put_number(out, outcome.module);
        put_number(out, next == 0 ? outcome.patched : 0);
        for (; next < outcome.skipped.size() && out.size() < trace_record_size; ++next) {
            put_number(out, outcome.skipped[next].address);
            put_text(out, outcome.skipped[next].reason);
        }
        writer.add_extension(trace_record::patches, out);
    } while (next < outcome.skipped.size());
}

void TimelineBatch::add(const TimelineEntry& entry) {
    const std::size_t most = size_ + 8 * longest_number + entry.payload.size();
    if (bytes_.size() < most) bytes_.resize(2 * most);
    std::uint8_t* out = bytes_.data() + size_;
    if (size_ == 0) out = put_number_at(out, thread_);

    const std::uint64_t flags =
        (entry.count != 1 ? entry_flag::folded : 0) | (entry.payload.empty() ? 0 : entry_flag::has_payload) |
        (entry.hidden ? entry_flag::hidden : 0) | (entry.unfinished ? entry_flag::unfinished : 0);
    out = put_number_at(out, std::uint64_t{entry.path} << entry_flag::bits | flags);
    out = put_number_at(out, entry.depth);
    out = put_number_at(out, zigzag(static_cast<std::int64_t>(entry.end_ticks - last_end_ticks_)));
    out = put_number_at(out, entry.end_ticks - entry.start_ticks);
    if (entry.count != 1) out = put_number_at(put_number_at(out, entry.count), entry.busy_ticks);
    if (!entry.payload.empty()) {
        out = put_number_at(out, entry.payload.size());
        std::memcpy(out, entry.payload.data(), entry.payload.size());
        out += entry.payload.size();
    }
    last_end_ticks_ = entry.end_ticks;
    size_ = static_cast<std::size_t>(out - bytes_.data());
}

void TimelineBatch::write(Writer& writer) {
    if (size_ != 0) writer.add_extension(trace_record::timeline, {bytes_.data(), size_});
    size_ = 0;
    last_end_ticks_ = 0;
}

}  // namespace mpisample::format
