#pragma once

// The mix of each kept turn's stretch. It is that of the turn's class, with one exception.
//
// Where a program calls MPI through one wrapper, different stretches of like length fall into one class. Say that all
// ranks run `solve` for 600 us, and then `react` for 200 us, which takes 600 us on one rank. That rank's class is half
// `solve` and half `react`, and `solve` would be blamed for most of its lateness.
//
// But only some turns of that class have kept a partner waiting. In the others the partner took as long, so it had the
// same class, and its mix tells what runs there. Taking that from the class leaves the mix of the late turns.

#include <deque>

#include "analysis/waiting/mixes.hpp"

namespace mpisample::analysis {

class StretchMixes {
public:
    /// `ranks` has null for those whose samples were not read. It has to outlast this.
    StretchMixes(const Replay& replay, std::span<const std::unique_ptr<ClassMixes>> ranks);
    StretchMixes(const StretchMixes&) = delete;
    StretchMixes& operator=(const StretchMixes&) = delete;

    /// Null if no such turn was sampled, or its rank's samples were not read.
    const Mix* of(TurnId turn) const { return by_turn_[turn]; }

private:
    void split_classes(const Lane& lane, const std::vector<const Mix*>& partners);

    const Replay& replay_;
    std::vector<const Mix*> by_turn_;
    std::deque<Mix> halves_;
};

}  // namespace mpisample::analysis
