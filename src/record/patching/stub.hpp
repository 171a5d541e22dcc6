#pragma once

#include "record/patching/displacement.hpp"
#include "record/patching/plan.hpp"

namespace mpisample::patch {

/// Appends one function's stub, with its site, marks and fixups.
void add_stub(Plan& plan, const StubHeader& header, const Displacement& displacement);

}  // namespace mpisample::patch
