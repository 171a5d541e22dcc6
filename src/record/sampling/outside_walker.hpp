#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "record/sampling/address_space.hpp"
#include "record/sampling/python_walker.hpp"

namespace mpisample::record {

/// Frames by their numbers in the ModuleCatalog, outermost first.
struct Stack {
    std::span<const base::PackedFrame> frames;
    base::Truncation truncation = base::Truncation::none;
};

/// Unwinds the stacks of other processes. A result lasts until the next call.
class OutsideWalker {
public:
    OutsideWalker();

    /// From the kernel's copy of the top of a stack. One of more than `most_frames` ends as too deep.
    Stack walk_copy(AddressSpace& space, const unwind::Registers& registers, base::Bytes copy,
                    std::uint32_t most_frames = base::max_stack_depth);

    /// From the thread's memory. `has_stayed` is asked after each read, since parts of two stacks must not be joined.
    std::optional<Stack> walk_sleeping(AddressSpace& space, pid_t tid, SleepingPlace place,
                                       const std::function<bool()>& has_stayed);

private:
    Stack outermost_first(const unwind::Walk& walk);

    PythonWalker python_;
    std::unique_ptr<unwind::RuleCache> rules_;
    std::unique_ptr<base::PackedFrame[]> frames_;
};

}  // namespace mpisample::record
