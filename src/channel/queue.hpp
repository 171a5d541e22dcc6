#pragma once

#include <cstdint>
#include <span>

#include "base/stack.hpp"
#include "channel/layout.hpp"
#include "channel/report.hpp"

namespace mpisample::channel {

/// A slot's reports, from one writer to one reader. Neither ever waits.
class Queue {
public:
    Queue() = default;
    explicit Queue(QueueMemory* memory) : memory_(memory) {}

    QueueMemory* memory() const { return memory_; }

    /// `added` has the innermost frame first. False if the queue is full.
    bool push(Report report, std::span<const base::PackedFrame> added);

    /// Takes the next report and brings `stack`, which has the outermost frame first and room for max_stack_depth,
    /// up to date. False if there is none; a queue that was overwritten is emptied.
    bool pop(Report& report, std::span<base::PackedFrame> stack, std::uint32_t& depth);

    std::uint64_t words_waiting() const;

    /// Whether any report would fit, even one with the deepest stack.
    bool has_room_for_any() const;

private:
    QueueMemory* memory_ = nullptr;
};

}  // namespace mpisample::channel
