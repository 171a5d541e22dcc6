#pragma once

// Writes a thread's finished calls as cells into its ring buffer, and compresses runs of repeated calls.
//
// A polling loop can make millions of short calls per second, which would flood the timeline. So such calls are merged
// into a "fold": one cell for each node of the call tree, with the number of calls and their summed time. The cells of
// a fold are in order of first appearance, callees before their callers.
//
// A call can be folded if it is short, has no payload, and none of its cells has been "published", that is, released
// for the wrapper to read. It "repeats" if the same node was already called within the current call of its caller, and
// since the last publication. Folding starts after `repeats_before_folding` repeats in a row. This needs no detection
// of a period, so it holds a polling loop of any pattern in constant space, and leaves a short irregular sequence as it
// was.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "arch/cpu.hpp"
#include "channel/calls.hpp"

namespace mpisample::agent::tracing {

namespace shared = channel::shared;

class Timeline {
public:
    /// Waits for the reader to advance `consumed`. Returns false if it does not.
    using WaitForReader = bool (*)(const shared::ThreadCalls& slot);

    static constexpr std::uint32_t repeats_before_folding = 8;
    static constexpr std::uint64_t max_unpublished = 4096;

    constexpr Timeline() = default;
    Timeline(shared::ThreadCalls& slot, const shared::Limits& limits, WaitForReader wait)
        : slot_(&slot), limits_(limits), wait_(wait) {}

    void open(shared::Frame& frame, std::uint64_t now) const {
        frame.first_cell = written_;
        frame.last_callee_end = now;
        frame.fold_end = 0;
        frame.repeats = 0;
        frame.has_payload = false;
    }

    /// Writes the cell of a call that has ended. `flags` is 0 or Cell::unfinished.
    [[gnu::always_inline]] void close(const shared::Frame& frame, std::uint32_t depth, std::uint32_t node,
                                      std::uint64_t start, std::uint64_t now, std::uint16_t flags) {
        const std::uint64_t ticks = now - start;
        if (ticks < limits_.min_duration || depth > limits_.depth) {
            slot_->filtered.add(1);
            if (!frame.has_payload) return;
            flags |= shared::Cell::hidden;
        }
        if (!make_room(1, now)) return slot_->dropped.add(1);
        if (frame.has_payload) flags |= shared::Cell::has_payload;
        slot_->cell(written_++) = {flags, static_cast<std::uint16_t>(depth), node, 1, start, now, ticks};

        const bool foldable = flags == 0 && ticks <= limits_.longest_folded_call && frame.first_cell >= published_ &&
                              written_ - published_ <= max_unpublished &&
                              slot_->nodes[node].parent != shared::Node::unknown_parent;
        if (foldable) {
            fold_if_repeating(slot_->frames[depth - 1], frame, slot_->nodes[node], now);
            slot_->written.set(written_);
        } else {
            publish(now);
        }
    }

    /// Unless the next call to be closed is the payload's own, publish() first: a fold must never contain a payload.
    template <bool is_padded>
    [[gnu::always_inline]] bool add_payload(std::uint32_t depth, const void* bytes, std::size_t size,
                                            std::uint64_t now) {
        const std::uint64_t cells = shared::cells_for_payload(size);
        if (size > shared::max_payload || !make_room(cells, now)) return false;
        shared::Cell& cell = slot_->cell(written_);
        cell.flags = shared::Cell::payload;
        cell.depth = static_cast<std::uint16_t>(depth);
        cell.node = static_cast<std::uint32_t>(size);
        written_ += cells;
        slot_->frames[depth].has_payload = true;
        copy<is_padded>(reinterpret_cast<char*>(&cell) + shared::Cell::payload_offset, static_cast<const char*>(bytes),
                        size);
        return true;
    }

    /// Writes the cell of a counted call, which was never on the shadow stack. Its payload must have been added.
    void add_hidden(std::uint32_t depth, std::uint32_t node, std::uint64_t start, std::uint64_t end) {
        constexpr std::uint16_t flags = shared::Cell::hidden | shared::Cell::has_payload;
        if (make_room(1, end))
            slot_->cell(written_++) = {flags, static_cast<std::uint16_t>(depth), node, 1, start, end, end - start};
    }

    bool is_half_empty() const { return written_ - slot_->consumed.get() < shared::ring_cells / 2; }

    /// Releases all cells to the wrapper. They can no longer be folded.
    void publish(std::uint64_t now) {
        // The wrapper has read the cells ahead since we last wrote them, so they are in another core's cache.
        shared::ThreadCalls& slot = *slot_;
        const std::uint64_t written = written_;
        arch::prefetch_for_writing(&slot.cell(written + 24));
        published_ = written;
        published_time_ = now;
        slot.written.set(written);
        slot.published.set(written);
    }

private:
    // memcpy would use vector registers, and might be traced.
    template <bool is_padded>
    static void copy(char* to, const char* from, std::size_t size) {
        std::size_t done = 0;
        for (; is_padded ? done < size : done + 8 <= size; done += 8) {
            __builtin_memcpy(to + done, from + done, 8);
            asm("" ::: "memory");
        }
        for (; done < size; ++done) static_cast<volatile char*>(to)[done] = from[done];
    }

    void publish_before(std::uint64_t position, std::uint64_t time) {
        published_ = position;
        published_time_ = time;
        slot_->published.set(position);
    }

    bool make_room(std::uint64_t cells, std::uint64_t now) {
        return written_ + cells <= room_until_ || wait_for_room(cells, now);
    }

    [[gnu::noinline]] bool wait_for_room(std::uint64_t cells, std::uint64_t now) {
        while (true) {
            const std::uint64_t consumed = slot_->consumed.get();
            room_until_ = consumed + shared::ring_cells;
            if (written_ + cells <= room_until_) return true;
            publish(now);
            if (gave_up_at_ == room_until_ || !wait_(*slot_)) break;
        }
        gave_up_at_ = room_until_;
        if (slot_->first_drop.get() == 0) slot_->first_drop.set(now);
        return false;
    }

    [[gnu::always_inline]] void fold_if_repeating(shared::Frame& caller, const shared::Frame& call, shared::Node& node,
                                                  std::uint64_t now) {
        const std::uint64_t start = call.start.get(), previous_start = node.last_start;
        if (start - caller.last_callee_end > limits_.longest_folded_gap) publish_before(call.first_cell, start);
        caller.last_callee_end = now;
        node.last_start = start;

        if (previous_start < published_time_ || previous_start < caller.start.get()) {
            caller.repeats = 0;
            return;
        }
        if (caller.repeats < repeats_before_folding) {
            caller.repeats_since =
                caller.repeats == 0 ? previous_start : std::min(caller.repeats_since, previous_start);
            if (++caller.repeats < repeats_before_folding) return;
            begin_fold(caller);
        }
        // Publishing since the last call would have reset `repeats`, so the fold is unpublished and may be changed.
        for (std::uint64_t position = caller.fold_end; position < written_; ++position) merge(caller, position);
        written_ = caller.fold_end;
        caller.fold_last_start = start;
    }

    /// Starts a fold at the first of the repeated cells, or continues the caller's last fold if they reach back to it.
    [[gnu::noinline]] void begin_fold(shared::Frame& caller) {
        const bool has_fold = caller.fold_end != 0 && caller.fold_begin >= published_;
        if (has_fold && caller.repeats_since <= caller.fold_last_start) return;
        const std::uint64_t lowest = has_fold ? caller.fold_end : std::max(published_, caller.first_cell);
        std::uint64_t begin = written_;
        while (begin > lowest && slot_->cell(begin - 1).start >= caller.repeats_since) --begin;
        caller.fold_begin = caller.fold_end = begin;
    }

    [[gnu::always_inline]] void merge(shared::Frame& caller, std::uint64_t position) {
        const shared::Cell& cell = slot_->cell(position);
        std::uint64_t target = slot_->nodes[cell.node].folded_at;
        if (target < caller.fold_begin || target >= caller.fold_end || slot_->cell(target).node != cell.node) {
            target = find(caller, cell.node);
            if (target == caller.fold_end) return insert(caller, cell);
        }
        shared::Cell& folded = slot_->cell(target);
        folded.count += cell.count;
        folded.busy += cell.busy;
        folded.end = std::max(folded.end, cell.end);
    }

    /// The position of the node's cell in the fold, or `fold_end` if it has none.
    [[gnu::noinline]] std::uint64_t find(const shared::Frame& caller, std::uint32_t node) {
        std::uint64_t position = caller.fold_begin;
        while (position < caller.fold_end && slot_->cell(position).node != node) ++position;
        slot_->nodes[node].folded_at = position;
        return position;
    }

    /// Inserts a cell into the fold, before the cell of its nearest ancestor there, to keep callees first. The cell is
    /// passed by value, since shifting the others may overwrite the original.
    [[gnu::noinline]] void insert(shared::Frame& caller, shared::Cell cell) {
        std::uint64_t place = caller.fold_end;
        std::uint32_t node = slot_->nodes[cell.node].parent;
        for (; place == caller.fold_end && node != caller.node.get() && node != 0; node = slot_->nodes[node].parent) {
            if (node == shared::Node::unknown_parent) break;
            place = find(caller, node);
        }
        for (std::uint64_t to = caller.fold_end++; to > place; --to) slot_->cell(to) = slot_->cell(to - 1);
        slot_->cell(place) = cell;
    }

    shared::ThreadCalls* slot_ = nullptr;
    shared::Limits limits_{};
    WaitForReader wait_ = nullptr;
    std::uint64_t written_ = 0;
    std::uint64_t published_ = 0;
    std::uint64_t published_time_ = 1;
    std::uint64_t room_until_ = 0;
    std::uint64_t gave_up_at_ = 0;
};

}  // namespace mpisample::agent::tracing
