#include "analysis/openmp/teams.hpp"

#include <algorithm>

#include "base/numbering.hpp"
#include "runtimes/openmp.hpp"
#include "runtimes/patterns.hpp"

namespace mpisample::analysis {

bool is_openmp_label(const Frame& frame) {
    return frame.kind == FrameKind::state &&
           (frame.name == runtimes::openmp::wait_label || frame.name == runtimes::openmp::idle_label);
}

bool is_made_by_openmp(const Frame& frame) {
    return frame.openmp_region || is_openmp_label(frame) ||
           runtimes::matches_any(runtimes::openmp::outlined_functions, frame.name);
}

TeamStacks::TeamStacks(const Profile& profile) {
    if (std::ranges::none_of(profile.frames, is_openmp_label)) return;
    // Keyed by name, since with --lines one function has a frame for each line.
    base::Numbering<std::pair<StackId, std::string_view>> teams;
    stacks_.resize(profile.stacks.size());
    for (StackId stack = 1; stack < stacks_.size(); ++stack) {
        const StackId caller = profile.stacks[stack].caller;
        const Frame& frame = profile.frames[profile.stacks[stack].frame];
        Facts& facts = stacks_[stack] = stacks_[caller];
        if (frame.openmp_region) {
            facts.region = stack;
            if (facts.team == 0) facts.team = teams.number({caller, frame.name}) + 1;
        } else if (is_openmp_label(frame)) {
            facts.activity = frame.name == runtimes::openmp::idle_label ? Activity::idles : Activity::waits;
        }
    }
}

}  // namespace mpisample::analysis
