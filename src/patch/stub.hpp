#pragma once

#include "displacement.hpp"
#include "mpisample/patch/plan.hpp"

namespace mpisample::patch {

/// Appends one function's stub, with its site, marks and fixups.
void add_stub(Plan& plan, const StubHeader& header, const Displacement& displacement);

}  // namespace mpisample::patch
