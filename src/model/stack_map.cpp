#include "model/stack_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "model/openmp_stacks.hpp"
#include "model/region_openers.hpp"
#include "runtimes/openmp.hpp"

namespace mpisample::model {
namespace {

Frame marker_frame(FrameKind kind, std::string name) {
    Frame frame;
    frame.kind = kind;
    frame.name = std::move(name);
    return frame;
}

FrameKind frame_kind(format::ModuleKind kind) {
    switch (kind) {
        case format::ModuleKind::python: return FrameKind::python;
        case format::ModuleKind::generated: return FrameKind::generated;
        case format::ModuleKind::state: return FrameKind::state;
        default: return FrameKind::code;
    }
}

/// Numbers the frames in their own order, and gives each list as numbers.
std::vector<std::vector<FrameId>> intern_frames(const std::vector<std::vector<Frame>>& lists,
                                                std::vector<Frame>& frames) {
    std::map<Frame, FrameId> ids;
    std::vector<std::vector<const FrameId*>> entries(lists.size());
    for (std::size_t list = 0; list < lists.size(); ++list) {
        for (const Frame& frame : lists[list]) entries[list].push_back(&ids[frame]);
    }
    for (auto& [frame, id] : ids) {
        id = static_cast<FrameId>(frames.size());
        frames.push_back(frame);
    }
    std::vector<std::vector<FrameId>> numbered(lists.size());
    for (std::size_t list = 0; list < lists.size(); ++list) {
        for (const FrameId* id : entries[list]) numbered[list].push_back(*id);
    }
    return numbered;
}

/// Lists a tree of (caller, frame) depth first and by frame, an order that does not depend on which thread read
/// which file. Gives the new id of each node.
std::vector<StackId> list_depth_first(const base::PairTable& nodes, std::vector<StackNode>& stacks) {
    const auto key = [&](StackId id) { return std::pair(nodes[id].first, nodes[id].second); };
    std::vector<StackId> by_caller(nodes.size() - 1);
    std::iota(by_caller.begin(), by_caller.end(), root_stack + 1);
    std::sort(by_caller.begin(), by_caller.end(), [&](StackId a, StackId b) { return key(a) < key(b); });

    std::vector<StackId> sizes(nodes.size(), 1);
    for (StackId id = nodes.size() - 1; id != root_stack; --id) sizes[nodes[id].first] += sizes[id];

    std::vector<StackId> new_ids(nodes.size(), root_stack), next_child(nodes.size(), root_stack + 1);
    stacks.assign(nodes.size(), {});
    for (const StackId id : by_caller) {
        const auto [caller, frame] = nodes[id];
        new_ids[id] = next_child[caller];
        next_child[caller] += sizes[id];
        next_child[id] = new_ids[id] + 1;
        stacks[new_ids[id]] = {new_ids[caller], static_cast<FrameId>(frame)};
    }
    return new_ids;
}

/// The frames that each distinct place of an AddressTree stands for.
class PlaceFrames {
public:
    PlaceFrames(const StackMap& map, const RegionOpeners& openers, std::span<const AddressTree::Node> places,
                bool lines)
        : map_(map), lines_(lines) {
        for (const AddressTree::Node& place : places) lists.push_back(frames_at(place, openers));
        for (const AddressTree::Node& place : places) {
            std::vector<Frame>& restored = lists.emplace_back();
            if (const symbols::Frame* const target = target_of(place)) {
                Frame& frame = restored.emplace_back(frame_of(map.code.module(place.module), *target));
                frame.file.clear();
                frame.line = 0;
                frame.restored = true;
            }
        }
    }

    /// One for each place. Then, again one for each, the function that a call there enters, if that may be missing.
    std::vector<std::vector<Frame>> lists;

private:
    const symbols::Frame* target_of(const AddressTree::Node& place) const {
        const auto found = map_.call_targets.find({place.module, place.address});
        if (found == map_.call_targets.end()) return nullptr;
        const symbols::Chain& chain = map_.code.chain(place.module, found->second);
        // A stub of the linker's always ends in a jump.
        return chain.empty() || chain.front().name.ends_with("@plt") ? nullptr : &chain.front();
    }

    Frame frame_of(const format::Module& module, const symbols::Frame& frame) const {
        return {frame.name,
                frame_kind(module.kind),
                frame.kind,
                frame.inlined,
                module.kind == format::ModuleKind::kernel,
                module.path,
                lines_ ? frame.file : "",
                lines_ ? frame.line : 0,
                false,
                frame.in_openmp_runtime};
    }

    std::vector<Frame> frames_at(const AddressTree::Node& place, const RegionOpeners& openers) const {
        if (place.module == AddressTree::program_mark)
            return {marker_frame(FrameKind::program, map_.programs[place.address])};
        if (place.module == AddressTree::truncation_mark) {
            const char* reason = base::describe(static_cast<base::Truncation>(place.address));
            return {marker_frame(FrameKind::truncated, fmt::format("[truncated: {}]", reason))};
        }
        std::vector<Frame> frames;
        for (const symbols::Frame& frame : openers.chain(place.module, place.address))
            frames.push_back(frame_of(map_.code.module(place.module), frame));
        return frames;
    }

    const StackMap& map_;
    bool lines_;
};

/// Whether the function that a call enters has left the stack, given the frame that follows the call.
bool has_left(const Frame& called, const Frame& next) {
    // Other labels stand between two frames of code, or after the last.
    if (next.is_label()) return next.name == runtimes::openmp::region_label;
    return !next.kernel && next.name != called.name;
}

/// A compiler puts the call with which a function passes an exception on into the last destructor that it has inlined.
bool passes_exception_on(const Frame& frame) {
    return frame.name.starts_with("_Unwind_Resume");
}

}  // namespace

void StackMap::name_stacks(Profile& profile, bool has_calls) {
    base::PairTable places;
    std::vector<AddressTree::Node> distinct;
    std::vector<std::uint32_t> place_of(tree.size());
    for (AddressTree::Id id = AddressTree::root + 1; id < tree.size(); ++id) {
        const AddressTree::Node node = tree[id];
        place_of[id] = places.add({node.module, node.address});
        if (place_of[id] < distinct.size()) continue;
        distinct.push_back(node);
        if (node.module < AddressTree::truncation_mark) code.add_address(node.module, node.address);
    }
    for (const auto& [call, target] : call_targets) code.add_address(call.first, target);
    const RegionOpeners openers(tree, code);
    symbols::Options options = profile.selection.symbols;
    options.run_folders = profile.run.folders;
    const bool lines = std::exchange(options.lines, options.lines || has_calls);
    code.resolve(options, profile.selection.jobs);
    const auto frame_ids = intern_frames(PlaceFrames(*this, openers, distinct, lines).lists, profile.frames);
    std::vector<bool> passes_on(profile.frames.size());
    std::transform(profile.frames.begin(), profile.frames.end(), passes_on.begin(), passes_exception_on);

    base::PairTable stacks;
    stacks.add({~std::uint64_t{0}, 0});
    named_.assign(tree.size(), root_stack);
    for (AddressTree::Id id = AddressTree::root + 1; id < tree.size(); ++id) {
        const std::vector<FrameId>& frames = frame_ids[place_of[id]];
        StackId& stack = named_[id] = named_[tree[id].caller];
        if (frames.empty()) continue;
        // The profiler's own code has no frames.
        AddressTree::Id call = tree[id].caller;
        while (call != AddressTree::root && frame_ids[place_of[call]].empty()) call = tree[call].caller;
        for (const FrameId called :
             call == AddressTree::root ? std::span<const FrameId>() : frame_ids[distinct.size() + place_of[call]]) {
            if (has_left(profile.frames[called], profile.frames[frames.front()])) stack = stacks.add({stack, called});
        }
        while (passes_on[frames.front()] && stack != root_stack && profile.frames[stacks[stack].second].inlined)
            stack = static_cast<StackId>(stacks[stack].first);
        for (const FrameId frame : frames) stack = stacks.add({stack, frame});
    }
    tidy_openmp_stacks(profile.frames, stacks, named_);
    const std::vector<StackId> new_ids = list_depth_first(stacks, profile.stacks);
    for (StackId& stack : named_) stack = new_ids[stack];
}

}  // namespace mpisample::model
