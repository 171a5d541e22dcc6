#pragma once

#include <optional>

#include "base/stack.hpp"
#include "unwind/supplement.hpp"

namespace mpisample::agent {

/// Rules for code that its module's tables leave out. The first thread to need them asks the wrapper, and waits for a
/// bounded time: no copy of a stack is sure to reach past a kernel's buffers. Fit for a signal handler.
std::optional<unwind::Supplement> find_supplement(base::PackedFrame frame, bool may_wait);

}  // namespace mpisample::agent
