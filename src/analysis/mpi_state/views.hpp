#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"

namespace mpisample::analysis {

enum class View : std::uint8_t {
    expert,  ///< Every frame.
    user,    ///< Each stack ends at its call of MPI or of a GPU. One with Python frames lacks the interpreter's.
    mpi,     ///< Each stack starts there, after the program's name. Stacks outside MPI are left out.
};

enum class Detail : std::uint8_t {
    as_loaded,
    functions,  ///< The lines of a function are one frame.
};

/// The stacks as a view shows them.
class StackView {
public:
    /// Appends the view's frames and stacks to `tree`, which starts as a copy of the profile's. Two stacks that the
    /// view shows alike get one id.
    StackView(model::StackTree& tree, const MpiStacks& mpi, View view, Detail detail = Detail::as_loaded);

    /// The count with the stack and kind to show, or nothing if the view leaves it out. As the user view hides what
    /// follows an MPI call, `[blocked]` included, ask Selection::counts() and MpiStacks::state() before this.
    std::optional<Count> show(Count count) const;

private:
    const MpiStacks& mpi_;
    View view_;
    std::vector<StackId> shown_;
};

}  // namespace mpisample::analysis
