#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/profile.hpp"
#include "options.hpp"

namespace mpisample::collapse {

/// A line before it is spelled. With --by rank there are millions, whose text would fill the memory.
struct Line {
    analysis::StackId stack = analysis::root_stack;
    analysis::SampleKind kind = analysis::SampleKind::running;
    std::uint64_t weight = 0;
};

/// By their root frames, such as `rank_3;`. Without --by, those are empty.
using LineGroups = std::map<std::string, std::vector<Line>>;

/// Applies --time, --blame, --view and --by. A view adds its stacks to the profile.
LineGroups fold(analysis::Profile& profile, const Options& options);

}  // namespace mpisample::collapse
