#pragma once

// For each stack, the OpenMP region that it is in, and whether its thread works, waits or idles there.

#include <cstdint>
#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"

namespace mpisample::analysis {

class TeamStacks {
public:
    enum class Activity : std::uint8_t { works, waits, idles };

    struct Facts {
        StackId region = root_stack;  ///< The part of the stack that ends in its innermost region's function.
        std::uint32_t team = 0;  ///< Identifies the outermost region and the stack that opened it. 0 outside regions.
        Activity activity = Activity::works;
    };

    explicit TeamStacks(const Profile& profile);

    /// Whether the program has opened no region.
    bool empty() const { return stacks_.empty(); }
    Facts operator[](StackId stack) const { return empty() ? Facts() : stacks_[stack]; }

private:
    std::vector<Facts> stacks_;
};

/// `[OpenMP wait]` or `[OpenMP idle]`.
bool is_openmp_label(const Frame& frame);

/// Such a label, or a function that the compiler has outlined from a region or a task. Reports name the code around it
/// instead.
bool is_made_by_openmp(const Frame& frame);

}  // namespace mpisample::analysis
