#include <cstring>

#include "format/fields.hpp"
#include "format/trace_layout.hpp"
#include "format/trace_records.hpp"
#include "format/writer.hpp"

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

using EightBytes = std::uint8_t __attribute__((vector_size(8)));

EightBytes eight_bytes_at(const std::uint8_t* place) {
    EightBytes bytes;
    std::memcpy(&bytes, place, sizeof bytes);
    return bytes;
}

/// Writes `now` minus `before`, byte by byte, and then copies `now` to `before`.
void put_differences(std::uint8_t* out, const std::uint8_t* now, std::uint8_t* before, std::size_t size) {
    if (size < sizeof(EightBytes)) {
        for (std::size_t at = 0; at < size; ++at) out[at] = now[at] - std::exchange(before[at], now[at]);
        return;
    }
    const auto put_eight = [&](std::size_t at, EightBytes previous) {
        const EightBytes current = eight_bytes_at(now + at), difference = current - previous;
        std::memcpy(out + at, &difference, sizeof difference);
        std::memcpy(before + at, &current, sizeof current);
    };
    // The last eight bytes may overlap the group before them, so read their old value before the loop overwrites it.
    const std::size_t last = size - sizeof(EightBytes);
    const EightBytes last_before = eight_bytes_at(before + last);
    for (std::size_t at = 0; at < last; at += sizeof(EightBytes)) put_eight(at, eight_bytes_at(before + at));
    put_eight(last, last_before);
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

void mark_as_traced(Writer& writer) {
    writer.add_extension(trace_record::traced, {});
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
        for (std::size_t index = 0; next == 0 && index < outcome.entries.size(); ++index) {
            put_number(out, outcome.entries[index]);
            put_text(out, "");
        }
        for (const std::size_t full = out.size() + trace_record_size;
             next < outcome.skipped.size() && out.size() < full; ++next) {
            put_number(out, outcome.skipped[next].address);
            put_text(out, outcome.skipped[next].reason);
        }
        writer.add_extension(trace_record::patches, out);
    } while (next < outcome.skipped.size());
}

std::uint8_t* TimelineBatch::Column::open(std::size_t most) {
    if (bytes.size() < size + most) bytes.resize(2 * (size + most));
    return bytes.data() + size;
}

void TimelineBatch::add(const TimelineEntry& entry) {
    const std::uint64_t flags =
        (entry.count != 1 ? entry_flag::folded : 0) | (entry.payload.empty() ? 0 : entry_flag::has_payload) |
        (entry.hidden ? entry_flag::hidden : 0) | (entry.unfinished ? entry_flag::unfinished : 0);
    std::uint8_t* shape = shapes_.open(3 * longest_number);
    shape = base::put_varint(shape, std::uint64_t{entry.path} << entry_flag::bits | flags);
    shape = base::put_varint(shape, entry.depth);
    if (!entry.payload.empty()) {
        shape = base::put_varint(shape, entry.payload.size());
        add_payload(entry.path, entry.payload);
    }
    shapes_.close(shape);

    std::uint8_t* time = times_.open(4 * longest_number);
    time = base::put_varint(time, zigzag(static_cast<std::int64_t>(entry.end_ticks - last_end_ticks_)));
    time = base::put_varint(time, entry.end_ticks - entry.start_ticks);
    if (entry.count != 1) time = base::put_varint(base::put_varint(time, entry.count), entry.busy_ticks);
    times_.close(time);
    last_end_ticks_ = entry.end_ticks;
}

/// The payloads of a loop differ by a serial number at most, so their differences repeat and compress fast.
void TimelineBatch::add_payload(CallPathId path, std::span<const std::uint8_t> payload) {
    if (path >= last_payloads_.size()) last_payloads_.resize(path + 1);
    LastPayload& last = last_payloads_[path];
    if (std::exchange(last.record, record_) != record_ || last.bytes.size() != payload.size()) {
        last.bytes.assign(payload.size(), 0);
    }
    std::uint8_t* out = payloads_.open(payload.size());
    put_differences(out, payload.data(), last.bytes.data(), payload.size());
    payloads_.close(out + payload.size());
}

void TimelineBatch::write(Writer& writer) {
    if (size() == 0) return;
    Buffer out;
    out.reserve(size() + 4 * longest_number);
    put_number(out, thread_);
    for (Column* column : {&shapes_, &times_, &payloads_}) {
        put_bytes(out, {column->bytes.data(), std::exchange(column->size, 0)});
    }
    writer.add_extension(trace_record::timeline, out);
    last_end_ticks_ = 0;
    ++record_;
}

}  // namespace mpisample::format
