#pragma once

#include <array>
#include <functional>
#include <vector>

#include "analysis/mpi_state/views.hpp"

namespace mpisample::analysis {

/// A profile as the user asked to see it: through --time, --threads and a view.
class ShownProfile {
public:
    ShownProfile(Profile profile, View view, Detail detail = Detail::as_loaded);
    ShownProfile(const ShownProfile&) = delete;
    ShownProfile& operator=(const ShownProfile&) = delete;

    const Profile& profile() const { return profile_; }
    const MpiStacks& mpi() const { return mpi_; }

    /// The profile's frames and stacks, followed by those of the view.
    const model::StackTree& tree() const { return tree_; }

    /// The count with its stack in tree(), or nothing if it is not shown.
    std::optional<Count> show(const Count& count) const;

    /// Outermost first, from the program's name to markers such as `[blocked]`. Empty if the count is not shown.
    std::vector<FrameId> frames(const Count& count) const;

    /// The rank's timeline. A sample comes with its state if its thread stands for the rank.
    void read_timeline(model::RankReader& rank,
                       const std::function<void(const TimedCount&, std::optional<State>)>& visit) const;

private:
    const Profile profile_;
    MpiStacks mpi_;
    model::StackTree tree_;
    StackView view_;
    std::array<std::vector<FrameId>, sample_kind_count> markers_;
};

}  // namespace mpisample::analysis
