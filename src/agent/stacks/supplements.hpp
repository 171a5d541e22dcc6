#pragma once

#include <optional>

#include "base/stack.hpp"
#include "unwind/supplement.hpp"

namespace mpisample::agent {

/// Finds unwind rules for code that its module's .eh_frame does not cover. The first thread to need them asks the
/// wrapper, and waits for a bounded time. Sending the wrapper a copy of the stack instead would need no wait, but no
/// size of copy is sure to reach past the large buffers that BLAS kernels keep there. It is async-signal-safe.
std::optional<unwind::Supplement> find_supplement(base::PackedFrame frame, bool may_wait);

}  // namespace mpisample::agent
