#pragma once

// Says which functions are the program's own. Reports name those, since the user can change them. Runtimes, standard
// libraries, Python's interpreter and packages, and what a compiler makes of a parallel region are not.

#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"

namespace mpisample::analysis {

/// Whether a function belongs to a runtime or a standard library, as far as its name and its library tell.
bool is_runtime_function(std::string_view name, runtimes::LibraryKind library);

/// It must not outlive its arguments.
class OwnCode {
public:
    OwnCode(const Profile& profile, const MpiStacks& mpi);

    bool is_own(FrameId frame) const { return is_own_[frame]; }

    /// The innermost own frame of a stack, outside any call of MPI or of a GPU. Null if it has none.
    const Frame* innermost(StackId stack) const;

private:
    const Profile& profile_;
    const MpiStacks& mpi_;
    std::vector<bool> is_own_;
};

}  // namespace mpisample::analysis
