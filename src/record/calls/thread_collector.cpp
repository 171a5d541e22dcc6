#include "record/calls/thread_collector.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace mpisample::record::calls {
namespace {

using channel::shared::Cell;

// Small, so that the timeline stops close to --max-size.
constexpr std::size_t batch_size = 8 << 10;
constexpr std::size_t usual_bytes_of_counts = 12;
constexpr std::uint64_t cells_read_ahead = 32;
constexpr std::size_t largest_payload = 4 << 20;

}  // namespace

std::uint64_t ThreadCollector::drain(bool ended, bool only_count) {
    const std::uint64_t end = ended ? slot_.written.get() : slot_.published.get();
    const std::uint64_t begin = position_;
    if (end <= begin || end - begin > channel::shared::ring_cells) return 0;
    define_new_nodes();

    is_full_ = only_count;
    while (position_ < end) {
        __builtin_prefetch(&slot_.cell(position_ + cells_read_ahead));
        const Cell& cell = slot_.cell(position_);
        const std::uint32_t size = cell.node;
        if ((cell.flags & Cell::payload) == 0 || size > channel::shared::max_payload) {
            take_gathered_call(cell);
            ++position_;
            continue;
        }
        const std::uint16_t depth = cell.depth;
        const Payload payload{reinterpret_cast<const std::uint8_t*>(&cell) + Cell::payload_offset, size};
        position_ += channel::shared::cells_for_payload(size);
        if (position_ < end && is_whole_payload_of(slot_.cell(position_), depth)) {
            take_call(slot_.cell(position_++), payload);
        } else {
            gather_payload(depth, payload);
        }
    }
    if (!log_.is_traced()) release_read_pages();
    slot_.consumed.set(position_);
    return position_ - begin;
}

/// Frees the ring's pages that have been read, or even the few calls of a default run would in time make all of it
/// resident. A default run never fills more than half of the ring, so the thread cannot be writing to those pages.
void ThreadCollector::release_read_pages() {
    const auto page_of = [size = static_cast<std::size_t>(getpagesize()), this](const Cell& cell) {
        const auto offset =
            static_cast<std::size_t>(reinterpret_cast<const std::uint8_t*>(&cell) - memory_.bytes().data());
        return offset / size * size;
    };
    const std::uint64_t before = slot_.consumed.get();
    if (before / channel::shared::ring_cells != position_ / channel::shared::ring_cells) return;
    const std::size_t first = std::max(page_of(slot_.cell(before)), page_of(slot_.cell(0)) + getpagesize());
    const std::size_t end = page_of(slot_.cell(position_));
    if (first < end) madvise(reinterpret_cast<std::uint8_t*>(&slot_) + first, end - first, MADV_REMOVE);
}

format::CallPathId ThreadCollector::path_of(std::uint32_t node) {
    define_new_nodes();
    return node < written_.size() ? written_[node].path : format::no_call_path;
}

void ThreadCollector::define_new_nodes() {
    const std::uint32_t last = std::min(slot_.last_node.get(), channel::shared::max_nodes - 1);
    while (written_.size() <= last) {
        const channel::shared::Node& node = slot_.nodes[written_.size()];
        const std::uint32_t parent = node.parent;
        const bool has_parent = parent < written_.size();
        const PathTable::Key key{has_parent ? written_[parent].path : format::no_call_path, node.function,
                                 node.return_address != 0 ? node.site.bits() : 0, !has_parent};
        written_.push_back({.path = paths_.find_or_add(key)});
    }
    paths_.write();
}

/// Whether `next` is the cell of the call whose only payload precedes it. That is the usual case, and needs no copy.
bool ThreadCollector::is_whole_payload_of(const Cell& next, std::uint16_t depth) const {
    return (next.flags & (Cell::payload | Cell::has_payload)) == Cell::has_payload && next.depth == depth &&
           (depth >= payloads_.size() || payloads_[depth].empty());
}

void ThreadCollector::gather_payload(std::uint16_t depth, Payload piece) {
    if (depth >= payloads_.size()) payloads_.resize(depth + 1);
    std::vector<std::uint8_t>& payload = payloads_[depth];
    if (payload.size() <= largest_payload) payload.insert(payload.end(), piece.begin(), piece.end());
}

void ThreadCollector::take_gathered_call(const Cell& cell) {
    const std::uint16_t depth = cell.depth;
    if (depth >= payloads_.size()) return take_call(cell, {});
    take_call(cell, (cell.flags & Cell::has_payload) != 0 ? payloads_[depth] : Payload{});
    payloads_[depth].clear();
}

void ThreadCollector::take_call(const Cell& cell, Payload payload) {
    // The program could change the cell between the check and the use, so the index is read exactly once.
    const std::uint32_t node = *static_cast<const volatile std::uint32_t*>(&cell.node);
    if (node == 0 || node >= written_.size() || cell.depth == 0 || cell.end < cell.start) return;
    format::TimelineEntry entry;
    entry.path = written_[node].path;
    entry.depth = cell.depth - 1U;
    entry.start_ticks = cell.start;
    entry.end_ticks = cell.end;
    entry.count = cell.count;
    entry.busy_ticks = cell.busy;
    entry.hidden = (cell.flags & Cell::hidden) != 0;
    entry.unfinished = (cell.flags & Cell::unfinished) != 0;
    entry.payload = payload;

    // Calls that were open when the budget ran out are still kept, or their recorded callees would have no caller.
    const bool is_cut = budget_.is_spent() && cell.start >= last_end_in_budget_;
    if (is_cut) budget_.note_cut();
    if (is_cut || is_full_ || entry.payload.size() > largest_payload) {
        dropped_at_limit_ += entry.hidden ? 0 : cell.count;
        note_drop(cell.start);
    } else {
        if (!budget_.is_spent()) last_end_in_budget_ = std::max(last_end_in_budget_, cell.end);
        const std::size_t size_before = batch_.size();
        batch_.add(entry);
        has_new_entries_ = true;
        budget_.spend(batch_.size() - size_before);
        if (batch_.size() >= batch_size) write_batch();
    }
}

void ThreadCollector::write_batch() {
    const std::size_t size = batch_.size();
    batch_.write(log_.writer());
    log_.spend(size);
    is_full_ |= log_.is_full();
}

void ThreadCollector::note_drop(std::uint64_t ticks) {
    if (first_drop_ticks_ == 0) first_drop_ticks_ = ticks;
}

bool ThreadCollector::flush_timeline() {
    write_batch();
    return std::exchange(has_new_entries_, false);
}

void ThreadCollector::flush(std::uint64_t now_ticks) {
    write_batch();
    define_new_nodes();

    format::ThreadProgress progress;
    progress.thread = thread_;
    progress.now_ticks = now_ticks;
    // Read the counts before the open calls. A call that returns in between is then missing until the next flush,
    // rather than counted twice.
    add_tree_counts(progress);
    add_untimed_counts(progress);
    add_open_calls(progress);
    progress.losses.filtered = slot_.filtered.get();
    progress.losses.dropped_in_ring = slot_.dropped.get();
    progress.losses.dropped_at_limit = dropped_at_limit_;
    progress.losses.uncounted = slot_.uncounted;
    const std::uint64_t in_ring = slot_.first_drop.get();
    progress.first_drop_ticks =
        in_ring != 0 && (first_drop_ticks_ == 0 || in_ring < first_drop_ticks_) ? in_ring : first_drop_ticks_;
    paths_.write();
    format::add_thread_progress(log_.writer(), progress);
    log_.spend(usual_bytes_of_counts * (progress.counts.size() + progress.open_calls.size() + 1));
}

bool ThreadCollector::flush_mpi_counts(std::uint64_t now_ticks, std::string library) {
    format::MpiCounts news = counts_.take_news();
    if (news.empty()) return false;
    news.thread = thread_;
    news.now_ticks = now_ticks;
    news.library = std::move(library);
    paths_.write();
    format::add_mpi_counts(log_.writer(), news);
    log_.spend(usual_bytes_of_counts * (news.calls.size() + news.peers.size()));
    return true;
}

void ThreadCollector::add_tree_counts(format::ThreadProgress& progress) {
    for (std::size_t index = 1; index < written_.size(); ++index) {
        const channel::shared::Node& node = slot_.nodes[index];
        const format::PathCounts before = written_[index];
        const format::PathCounts now{before.path, node.calls.get(), node.total_ticks.get(), node.self_ticks.get()};
        if (now.calls == before.calls && now.total_ticks == before.total_ticks && now.self_ticks == before.self_ticks) {
            continue;
        }
        progress.counts.push_back({now.path, now.calls - before.calls, now.total_ticks - before.total_ticks,
                                   now.self_ticks - before.self_ticks});
        written_[index] = now;
    }
}

void ThreadCollector::add_untimed_counts(format::ThreadProgress& progress) {
    if (!slot_.has_untimed) return;
    for (const channel::shared::UntimedCalls& entry : slot_.untimed) {
        const std::uint64_t calls = entry.calls, function = entry.function;
        if (calls == 0) continue;
        progress.losses.untimed += calls;
        const std::uint64_t before = std::exchange(written_untimed_[function], calls);
        const format::CallPathId path = paths_.find_or_add({.function = function, .callers_unknown = true});
        if (calls != before) progress.counts.push_back({.path = path, .calls = calls - before});
    }
}

void ThreadCollector::add_open_calls(format::ThreadProgress& progress) const {
    const std::uint32_t depth = std::min(slot_.depth.get(), channel::shared::max_depth);
    std::size_t payload_room = largest_payload;
    std::uint64_t caller_start = 0;
    for (std::uint32_t index = 1; index <= depth; ++index) {
        const channel::shared::Frame& frame = slot_.frames[index];
        const std::uint32_t node = frame.node.get();
        const std::uint64_t start = frame.start.get();
        // The thread may have moved on since its depth was read.
        if (node == 0 || node >= written_.size() || start <= caller_start || start > progress.now_ticks) return;
        caller_start = start;
        format::OpenCall call{written_[node].path, start, frame.callee_ticks.get(), {}};
        if (index < payloads_.size() && payloads_[index].size() <= payload_room) call.payload = payloads_[index];
        payload_room -= call.payload.size();
        progress.open_calls.push_back(std::move(call));
    }
}

}  // namespace mpisample::record::calls
