#pragma once

// Where each stack stands in OpenMP's regions.

#include <cstdint>
#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"

namespace mpisample::analysis {

class TeamStacks {
public:
    enum class Activity : std::uint8_t { works, waits, idles };

    struct Facts {
        StackId region = root_stack;  ///< The part of the stack that ends in its innermost region's function.
        std::uint32_t team = 0;       ///< The same for all stacks under one opening of an outermost region; else 0.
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

/// Such a label, or a function that the compiler has made of a region or a task. Neither is a cause to name.
bool is_made_by_openmp(const Frame& frame);

}  // namespace mpisample::analysis
