#pragma once

// Rewrites the stacks of an OpenMP program to match its source. On every thread, the outlined function of a parallel
// region appears under the code that opened the region. The runtime's frames in a barrier or an idle loop are replaced
// by one label. channel/openmp.hpp describes the marker frames that the agent records for this.

#include <span>
#include <vector>

#include "base/pair_table.hpp"
#include "model/profile.hpp"

namespace mpisample::model {

/// `stacks` is a tree of (caller, frame), and `ids` are stacks in it. All three arguments are rewritten, unless there
/// are no OpenMP markers.
void tidy_openmp_stacks(std::vector<Frame>& frames, base::PairTable& stacks, std::span<StackId> ids);

}  // namespace mpisample::model
