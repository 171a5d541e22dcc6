#include "model/openmp_stacks.hpp"

#include <algorithm>
#include <set>

#include "runtimes/libraries.hpp"
#include "runtimes/openmp.hpp"
#include "runtimes/patterns.hpp"

namespace mpisample::model {
namespace {

namespace openmp = runtimes::openmp;

enum class OpenmpRole : std::uint8_t { own, runtime, region, body, wait, idle };

OpenmpRole openmp_role(const Frame& frame) {
    if (frame.kind == FrameKind::state) {
        if (frame.name == openmp::region_label) return OpenmpRole::region;
        if (frame.name == openmp::body_label) return OpenmpRole::body;
        if (frame.name == openmp::wait_label) return OpenmpRole::wait;
        if (frame.name == openmp::idle_label) return OpenmpRole::idle;
    }
    if (frame.kind != FrameKind::code) return OpenmpRole::own;
    const runtimes::LibraryKind library = frame.library();
    const bool serves_runtime = library == runtimes::LibraryKind::system && !frame.kernel &&
                                !runtimes::matches_any(openmp::work_in_libc, frame.name);
    return serves_runtime || library == runtimes::LibraryKind::openmp ? OpenmpRole::runtime : OpenmpRole::own;
}

class OpenmpTidier {
public:
    OpenmpTidier(std::vector<Frame>& frames, const base::PairTable& recorded) : frames_(frames) {
        for (const Frame& frame : frames) roles_.push_back(openmp_role(frame));
        add_frames(recorded);
        tidy.add(recorded[root_stack]);
        places_.resize(recorded.size());
        for (StackId stack = root_stack + 1; stack < recorded.size(); ++stack) {
            places_[stack] = advance(places_[recorded[stack].first], static_cast<FrameId>(recorded[stack].second));
        }
    }

    StackId shown(StackId recorded) {
        const Place& place = places_[recorded];
        if (place.phase == Phase::idle) return tidy.add({place.stack, idle_});
        const bool waits = place.phase == Phase::waiting || place.phase == Phase::opened;
        return waits ? tidy.add({place.stack, wait_}) : place.stack;
    }

    base::PairTable tidy;

private:
    /// Each recorded stack is rewritten from its outermost frame inwards, by a state machine with these states.
    enum class Phase : std::uint8_t {
        working,
        opening,   ///< After the region marker: the next frame names the region's outlined function.
        opened,    ///< After that frame: skip any frames inlined at the function's first instruction.
        entering,  ///< After the body marker: the outlined function comes again, unless it made a tail call.
        waiting,
        idle,
    };
    struct Place {
        StackId stack = root_stack;
        Phase phase = Phase::working;
    };

    /// Adds a copy, marked as a region, of each outlined function's frame, and the two labels. They are added in the
    /// order of the frames, which is deterministic. That of the stacks depends on which worker read which file.
    void add_frames(const base::PairTable& recorded) {
        std::set<std::string> regions;
        for (StackId stack = root_stack + 1; stack < recorded.size(); ++stack) {
            const auto [caller, frame] = recorded[stack];
            if (caller != root_stack && roles_[recorded[caller].second] == OpenmpRole::region)
                regions.insert(frames_[frame].name);
        }
        as_region_.resize(roles_.size());
        for (FrameId frame = 0; frame < roles_.size(); ++frame) {
            if (!regions.contains(frames_[frame].name)) continue;
            as_region_[frame] = add(frames_[frame]);
            frames_.back().openmp_region = true;
        }
        Frame label;
        label.kind = FrameKind::state;
        label.name = openmp::wait_label;
        wait_ = add(label);
        label.name = openmp::idle_label;
        idle_ = add(label);
    }

    FrameId add(Frame frame) {
        frames_.push_back(std::move(frame));
        return static_cast<FrameId>(frames_.size() - 1);
    }

    Place advance(Place place, FrameId frame) {
        if (place.phase == Phase::opening) return {tidy.add({place.stack, as_region_[frame]}), Phase::opened};
        if (place.phase == Phase::opened && frames_[frame].inlined) return place;
        if (place.phase == Phase::opened) place.phase = Phase::waiting;
        switch (roles_[frame]) {
            case OpenmpRole::region: return {place.stack, Phase::opening};
            case OpenmpRole::body: return {place.stack, Phase::entering};
            case OpenmpRole::wait: return {place.stack, Phase::waiting};
            case OpenmpRole::idle: return {place.stack, Phase::idle};
            case OpenmpRole::runtime:
                if (place.phase == Phase::waiting || place.phase == Phase::idle) return place;
                break;
            case OpenmpRole::own: break;
        }
        if (place.phase == Phase::entering && place.stack != root_stack) {
            const auto [opener, region] = tidy[place.stack];
            if (frames_[region].openmp_region && frames_[region].name == frames_[frame].name)
                return {tidy.add({opener, as_region_[frame]})};
        }
        return {tidy.add({place.stack, frame})};
    }

    std::vector<Frame>& frames_;
    std::vector<OpenmpRole> roles_;
    std::vector<FrameId> as_region_;
    FrameId wait_ = 0, idle_ = 0;
    std::vector<Place> places_;  ///< By recorded stack.
};

}  // namespace

void tidy_openmp_stacks(std::vector<Frame>& frames, base::PairTable& stacks, std::span<StackId> ids) {
    const auto is_mark = [](const Frame& frame) { return frame.is_label() && openmp_role(frame) != OpenmpRole::own; };
    if (std::ranges::none_of(frames, is_mark)) return;
    OpenmpTidier tidier(frames, stacks);
    for (StackId& id : ids) id = tidier.shown(id);
    stacks = std::move(tidier.tidy);
}

}  // namespace mpisample::model
