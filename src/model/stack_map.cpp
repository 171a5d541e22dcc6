#include "model/stack_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "model/openmp_stacks.hpp"
#include "model/region_openers.hpp"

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

}  // namespace

std::vector<Frame> StackMap::frames_at(const AddressTree::Node& node, const RegionOpeners& openers, bool lines) const {
    if (node.module == AddressTree::program_mark) return {marker_frame(FrameKind::program, programs[node.address])};
    if (node.module == AddressTree::truncation_mark) {
        const char* reason = base::describe(static_cast<base::Truncation>(node.address));
        return {marker_frame(FrameKind::truncated, fmt::format("[truncated: {}]", reason))};
    }
    const format::Module& module = code.module(node.module);
    std::vector<Frame> frames;
    for (const symbols::Frame& frame : openers.chain(node.module, node.address)) {
        const bool kernel = module.kind == format::ModuleKind::kernel;
        frames.push_back({frame.name, frame_kind(module.kind), frame.kind, frame.inlined, kernel, module.path,
                          lines ? frame.file : "", lines ? frame.line : 0, false, frame.in_openmp_runtime});
    }
    return frames;
}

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
    const RegionOpeners openers(tree, code);
    symbols::Options options = profile.selection.symbols;
    options.run_folders = profile.run.folders;
    const bool lines = std::exchange(options.lines, options.lines || has_calls);
    code.resolve(options, profile.selection.jobs);

    std::vector<std::vector<Frame>> lists(distinct.size());
    std::transform(distinct.begin(), distinct.end(), lists.begin(),
                   [&](const auto& node) { return frames_at(node, openers, lines); });
    const auto frame_ids = intern_frames(lists, profile.frames);

    base::PairTable stacks;
    stacks.add({~std::uint64_t{0}, 0});
    named_.assign(tree.size(), root_stack);
    for (AddressTree::Id id = AddressTree::root + 1; id < tree.size(); ++id) {
        named_[id] = named_[tree[id].caller];
        for (const FrameId frame : frame_ids[place_of[id]]) named_[id] = stacks.add({named_[id], frame});
    }
    tidy_openmp_stacks(profile.frames, stacks, named_);
    const std::vector<StackId> new_ids = list_depth_first(stacks, profile.stacks);
    for (StackId& stack : named_) stack = new_ids[stack];
}

}  // namespace mpisample::model
