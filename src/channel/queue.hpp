#pragma once

#include <cstdint>
#include <span>

#include "base/stack.hpp"
#include "channel/layout.hpp"
#include "channel/report.hpp"

namespace mpisample::channel {

/// A wait-free ring buffer of one thread's reports, with one writer (the agent) and one reader (the wrapper). A report
/// carries only the frames in which its stack differs from the previous one.
class Queue {
public:
    Queue() = default;
    explicit Queue(QueueMemory* memory) : memory_(memory) {}

    QueueMemory* memory() const { return memory_; }

    /// `added` has the innermost frame first. False if the queue is full.
    bool push(Report report, std::span<const base::PackedFrame> added);

    /// Takes the next report, and updates `stack` and `depth` from the previous report's stack to this one's. `stack`
    /// has the outermost frame first, and room for max_stack_depth. Returns false if the queue is empty, or if it is
    /// corrupt, in which case its contents are discarded.
    bool pop(Report& report, std::span<base::PackedFrame> stack, std::uint32_t& depth);

    std::uint64_t words_waiting() const;

    /// Whether any report would fit, even one with the deepest stack.
    bool has_room_for_any() const;

private:
    QueueMemory* memory_ = nullptr;
};

}  // namespace mpisample::channel
