#pragma once

#include <memory>

#include "record/calls/rules.hpp"
#include "record/extension.hpp"

namespace mpisample::tracer {

/// The wrapper's half of function patching. The tracer's extension passes environment(), poll() and flush() on to it.
/// `rules` outlives it, and is its alone until the last flush() returns. It starts no thread before the first poll().
/// Throws base::Error if this build cannot patch.
std::unique_ptr<record::Extension> make_patch_service(Rules& rules);

}  // namespace mpisample::tracer
