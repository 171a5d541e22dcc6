#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/profile.hpp"
#include "options.hpp"

namespace mpisample::collapse {

/// A line before it is spelled. With --by rank there are millions, whose text would fill the memory.
struct Line {
    model::StackId stack = model::root_stack;
    model::SampleKind kind = model::SampleKind::running;
    std::uint64_t weight = 0;
};

/// By their root frames, such as `rank_3;`. Without --by, those are empty.
using LineGroups = std::map<std::string, std::vector<Line>>;

/// Applies --time, --blame, --view and --by. `tree` is a copy of the profile's, to which a view adds its stacks.
LineGroups fold(const model::Profile& profile, const Options& options, model::StackTree& tree);

}  // namespace mpisample::collapse
