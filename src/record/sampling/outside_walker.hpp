#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "record/sampling/address_space.hpp"
#include "record/sampling/python_walker.hpp"

namespace mpisample::record {

/// A stack, outermost frame first, with the module numbers of the ModuleCatalog.
struct Stack {
    std::span<const base::PackedFrame> frames;
    base::Truncation truncation = base::Truncation::none;
};

/// Unwinds the stacks of other processes. A result is valid until the next call.
class OutsideWalker {
public:
    OutsideWalker();

    /// Unwinds the kernel's copy of the top of a stack. One of more than `most_frames` is truncated as too deep.
    Stack walk_copy(AddressSpace& space, const unwind::Registers& registers, base::Bytes copy,
                    std::uint32_t most_frames = base::max_stack_depth);

    /// Unwinds a sleeping thread by reading its memory. After each read, `has_stayed` must confirm that the thread has
    /// not run. Otherwise nothing is returned, since the result could mix two different stacks.
    std::optional<Stack> walk_sleeping(AddressSpace& space, pid_t tid, SleepingPlace place,
                                       const std::function<bool()>& has_stayed);

private:
    Stack outermost_first(const unwind::Walk& walk);

    PythonWalker python_;
    std::unique_ptr<unwind::RuleCache> rules_;
    std::unique_ptr<base::PackedFrame[]> frames_;
};

}  // namespace mpisample::record
