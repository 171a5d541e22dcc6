#pragma once

// Makes the stacks of an OpenMP program read as the program does: a region's function follows the code that opened it,
// on whichever thread, and a label stands for the frames of a runtime that waits. The recorded form is described in
// channel/openmp.hpp.

#include <span>
#include <vector>

#include "base/pair_table.hpp"
#include "model/profile.hpp"

namespace mpisample::model {

/// `stacks` is a tree of (caller, frame), and `ids` are stacks in it. All three are changed, unless there is no OpenMP.
void tidy_openmp_stacks(std::vector<Frame>& frames, base::PairTable& stacks, std::span<StackId> ids);

}  // namespace mpisample::model
