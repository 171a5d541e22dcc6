#pragma once

// One thread's calling-context tree, with the exact count and time of its calls, and its shadow stack of open calls.
// Both lie in shared memory, where the wrapper reads them. A node is keyed by (parent node, function, return address).
// Each finished call also goes to the Timeline.

#include <cstdint>
#include <iterator>

#include "agent/tracing/timeline.hpp"
#include "agent/tracing/tracing.hpp"
#include "channel/calls.hpp"

namespace mpisample::agent::tracing {

/// Only count_untimed() may be called from a signal handler that has interrupted another method. Times are passed in,
/// so that tests can choose them.
class CallTree {
public:
    using Token = std::uint64_t;
    using LocateSite = base::PackedFrame (*)(std::uintptr_t return_address);

    /// Beyond this many nodes, new ones no longer record their callers, so that the remaining nodes go further.
    static constexpr std::uint32_t max_placed_nodes = shared::max_nodes - (1U << 15);
    static constexpr std::uint32_t max_open_regions = 64;

    constexpr CallTree() = default;
    CallTree(shared::ThreadCalls& slot, std::uint32_t tid, const Timeline& timeline, LocateSite locate)
        : slot_(&slot), timeline_(timeline), locate_(locate), next_token_(Token{tid} << 48) {}

    /// Returns 0 if there is no room to time the call, which is then only counted.
    [[gnu::always_inline]] Token enter(std::uint64_t function, std::uintptr_t return_address, std::uint64_t now) {
        const Token token = push(function, return_address, now, 1);
        if (token == 0) count_untimed(function);
        return token;
    }

    bool is_open(Token token) const {
        const std::uint32_t depth = depth_of(token);
        return depth != 0 && depth <= depth_ && slot_->frames[depth].token == token;
    }

    /// The call must be open. Any calls still open inside it are ended too.
    [[gnu::always_inline]] void leave(Token token, std::uint64_t now) {
        if (depth_of(token) != depth_ || open_regions_ != 0) return close_from(depth_of(token), now);
        pop(now, 0);
    }

    /// The same, after attaching a last piece of payload. `bytes` must be readable up to a multiple of 8.
    [[gnu::always_inline]] bool leave(Token token, const void* bytes, std::size_t size, std::uint64_t now) {
        const bool kept = timeline_.add_payload<true>(depth_of(token), bytes, size, last_time_);
        if (depth_of(token) != depth_) timeline_.publish(last_time_);
        leave(token, now);
        return kept;
    }

    /// Appends to the payload of a call, which must be open.
    bool attach(Token token, const void* bytes, std::size_t size) {
        const bool kept = timeline_.add_payload<false>(depth_of(token), bytes, size, last_time_);
        timeline_.publish(last_time_);
        return kept;
    }

    shared::ThreadCalls& calls() const { return *slot_; }
    const shared::Frame& innermost() const { return slot_->frames[depth_]; }

    /// A "counted" call is an MPI call that is not traced, and so never enters the shadow stack. This returns a node
    /// under the root for its timeline entries to refer to, or 0 if there is no room.
    std::uint32_t add_counted(Function function, std::uintptr_t return_address) {
        const std::uint32_t known = find(0, static_cast<std::uint64_t>(function), return_address);
        return known != 0 ? known : add(0, static_cast<std::uint64_t>(function), return_address);
    }

    /// Whether a counted call can go into the timeline with no risk of having to wait for the wrapper.
    bool has_spare_room() const { return depth_ < shared::max_depth && timeline_.is_half_empty(); }

    /// Adds an early piece of the payload for the next keep_counted().
    bool attach_to_counted(const void* bytes, std::size_t size) { return attach(depth_ + 1, bytes, size); }

    /// Puts a counted call into the timeline. `bytes` must be readable up to a multiple of 8.
    void keep_counted(std::uint32_t node, std::uint64_t start, std::uint64_t end, const void* bytes, std::size_t size) {
        timeline_.add_payload<true>(depth_ + 1, bytes, size, last_time_);
        timeline_.add_hidden(depth_ + 1, node, start, end);
        publish();
    }

    bool begin_region(std::uint64_t function, std::uint64_t now) {
        if (open_regions_ == max_open_regions) {
            count_untimed(function);
            return false;
        }
        if (enter(function, 0, now) == 0) return false;
        mark_region();
        return true;
    }

    /// A region that ends inside a call which began after it lasts until that call returns.
    void end_region(std::uint64_t function, std::uint64_t now) {
        bool inside_call = false;
        for (std::uint32_t depth = depth_; depth > 0; --depth) {
            shared::Frame& frame = slot_->frames[depth];
            inside_call |= !frame.is_region;
            if (!is_running_region(frame) || slot_->nodes[frame.node.get()].function != function) continue;
            frame.is_ended_region = true;
            if (!inside_call) close_from(depth, now);
            return;
        }
    }

    void end_thread(std::uint64_t now) {
        while (depth_ > 0) pop(now, shared::Cell::unfinished);
        publish();
    }

    void publish() { timeline_.publish(++last_time_); }

    [[gnu::noinline]] void count_untimed(std::uint64_t function) const {
        constexpr std::size_t size = std::extent_v<decltype(shared::ThreadCalls::untimed)>;
        slot_->has_untimed = true;
        for (std::size_t probe = 0; probe < size; ++probe) {
            shared::UntimedCalls& entry = slot_->untimed[(mix(function) + probe) % size];
            std::uint64_t found = 0;
            if (entry.function.compare_exchange_strong(found, function) || found == function) {
                ++entry.calls;
                return;
            }
        }
        ++slot_->uncounted;
    }

private:
    static constexpr unsigned depth_bits = 16;

    static std::uint32_t depth_of(Token token) { return token & ((1U << depth_bits) - 1); }
    static std::uint32_t mix(std::uint64_t bits) { return (bits * 0x9e3779b97f4a7c15) >> 40; }
    static bool is_running_region(const shared::Frame& frame) { return frame.is_region && !frame.is_ended_region; }

    /// Makes the timestamps strictly increasing, so that calls stay properly nested even if the clock stalls or jumps.
    std::uint64_t advance(std::uint64_t now) { return last_time_ = now > last_time_ ? now : last_time_ + 1; }

    // push() and pop() copy members to locals, since each access to a Watched value makes the compiler reload them.
    [[gnu::always_inline]] Token push(std::uint64_t function, std::uintptr_t return_address, std::uint64_t now,
                                      std::uint64_t new_calls) {
        shared::ThreadCalls& slot = *slot_;
        const std::uint32_t depth = depth_ + 1;
        if (depth > shared::max_depth) return 0;
        const std::uint32_t parent = slot.frames[depth - 1].node.get();
        std::uint32_t node = find(parent, function, return_address);
        if (node == 0 && (node = add(parent, function, return_address)) == 0) return 0;
        now = advance(now);
        const Token token = (next_token_ += 1U << depth_bits) | depth;
        shared::Frame& frame = slot.frames[depth];
        frame.token = token;
        frame.is_region = frame.is_ended_region = false;
        timeline_.open(frame, now);
        frame.node.set(node);
        frame.start.set(now);
        frame.callee_ticks.set(0);
        slot.depth.set(depth_ = depth);
        slot.nodes[node].calls.add(new_calls);
        return token;
    }

    [[gnu::always_inline]] void pop(std::uint64_t now, std::uint16_t flags) {
        now = advance(now);
        shared::ThreadCalls& slot = *slot_;
        const std::uint32_t depth = depth_;
        const shared::Frame& frame = slot.frames[depth];
        const std::uint32_t index = frame.node.get();
        const std::uint64_t start = frame.start.get(), ticks = now - start;
        shared::Node& node = slot.nodes[index];
        open_regions_ -= frame.is_region;
        slot.depth.set(depth_ = depth - 1);
        // A node without callers can be open twice in a recursion. Only its outermost call may add to its total time.
        if (last_node_ < max_placed_nodes || !is_being_called(node.function)) node.total_ticks.add(ticks);
        node.self_ticks.add(ticks - frame.callee_ticks.get());
        slot.frames[depth - 1].callee_ticks.add(ticks);
        timeline_.close(frame, depth, index, start, now, flags);
    }

    /// Pops the frames from `depth` inwards. Regions need not nest with calls, so any region among them that has not
    /// ended is reopened at once, under the frame that remains.
    [[gnu::noinline]] void close_from(std::uint32_t depth, std::uint64_t now) {
        std::uint64_t running[max_open_regions];
        std::uint32_t count = 0;
        while (depth_ >= depth || slot_->frames[depth_].is_ended_region) {
            const shared::Frame& frame = slot_->frames[depth_];
            if (is_running_region(frame) && count < max_open_regions) {
                running[count++] = slot_->nodes[frame.node.get()].function;
            }
            pop(now, 0);
        }
        while (count > 0) {
            if (push(running[--count], 0, now, 0) != 0) mark_region();
        }
    }

    void mark_region() {
        slot_->frames[depth_].is_region = true;
        ++open_regions_;
    }

    [[gnu::noinline]] bool is_being_called(std::uint64_t function) const {
        for (std::uint32_t depth = depth_; depth > 0; --depth) {
            if (slot_->nodes[slot_->frames[depth].node.get()].function == function) return true;
        }
        return false;
    }

    std::uint32_t& bucket(std::uint32_t parent, std::uint64_t function, std::uintptr_t return_address) const {
        return slot_
            ->buckets[mix(function + return_address * 31 + (std::uint64_t{parent} << 23)) % std::size(slot_->buckets)];
    }

    [[gnu::always_inline]] std::uint32_t find(std::uint32_t parent, std::uint64_t function,
                                              std::uintptr_t return_address) const {
        std::uint32_t index = bucket(parent, function, return_address);
        while (index != 0) {
            const shared::Node& node = slot_->nodes[index];
            if (node.function == function && node.parent == parent && node.return_address == return_address) break;
            index = node.next_in_bucket;
        }
        return index;
    }

    [[gnu::noinline]] std::uint32_t add(std::uint32_t parent, std::uint64_t function, std::uintptr_t return_address) {
        if (last_node_ >= max_placed_nodes) {
            parent = shared::Node::unknown_parent;
            const std::uint32_t known = find(parent, function, return_address);
            if (known != 0 || last_node_ + 1 == shared::max_nodes) return known;
        }
        const std::uint32_t index = ++last_node_;
        shared::Node& node = slot_->nodes[index];
        std::uint32_t& first = bucket(parent, function, return_address);
        node.function = function;
        node.return_address = return_address;
        node.parent = parent;
        node.next_in_bucket = first;
        if (return_address != 0) node.site = locate_(return_address);
        slot_->last_node.set(index);
        return first = index;
    }

    shared::ThreadCalls* slot_ = nullptr;
    Timeline timeline_;
    LocateSite locate_ = nullptr;
    Token next_token_ = 0;
    std::uint64_t last_time_ = 0;
    std::uint32_t depth_ = 0;
    std::uint32_t last_node_ = 0;
    std::uint32_t open_regions_ = 0;
};

}  // namespace mpisample::agent::tracing
