#pragma once

#include <string_view>
#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"

namespace mpisample::analysis {

/// Says of each stack which of the program's functions, or which MPI call, it is in. Inlined functions and the
/// language's runtime count as their caller. It lasts as long as both arguments.
class OwnCode {
public:
    struct Place {
        std::string_view function = "[unknown]", caller;
    };

    OwnCode(const Profile& profile, const MpiStacks& mpi) : places_(mpi.size()) {
        const std::vector<bool> runtime = runtime_frames(profile);
        for (StackId stack = 1; stack < mpi.size(); ++stack) {
            const auto [caller, id] = profile.stacks[stack];
            const Frame& frame = profile.frames[id];
            if (mpi.in_call(stack)) {
                places_[stack] = {mpi.call(stack), {}};
            } else if (runtime[id] || frame.inlined || frame.is_marker() || frame.kind == FrameKind::state) {
                places_[stack] = places_[caller];
            } else {
                places_[stack] = {frame.name, places_[caller].function};
            }
        }
    }

    const Place& of(StackId stack) const { return places_[stack]; }

private:
    std::vector<Place> places_;
};

}  // namespace mpisample::analysis
