#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/profile.hpp"
#include "options.hpp"

namespace mpisample::collapse {

/// A line of folded output, before it is turned into text. With --by rank there are millions, whose text would fill the
/// memory.
struct Line {
    model::StackId stack = model::root_stack;
    model::SampleKind kind = model::SampleKind::running;
    std::uint64_t weight = 0;
};

/// The lines, grouped by the prefix that --by gives them, such as `rank_3;`. Without --by the prefix is empty.
using LineGroups = std::map<std::string, std::vector<Line>>;

/// Applies --time, --blame, --view and --by. `tree` is a copy of the profile's, to which a view adds its stacks.
LineGroups fold(const model::Profile& profile, const Options& options, model::StackTree& tree);

}  // namespace mpisample::collapse
