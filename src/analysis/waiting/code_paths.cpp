#include "analysis/waiting/code_paths.hpp"

#include "analysis/mpi_state/own_code.hpp"
#include "base/numbering.hpp"
#include "base/pair_table.hpp"

namespace mpisample::analysis {

CodePaths::CodePaths(const Profile& profile, const MpiStacks& mpi, const TeamStacks& teams, Functions functions)
    : nodes_(1), places_(mpi.size(), place(0, Activity::running)) {
    const OwnCode own(profile, mpi);
    base::Numbering<std::string_view> names;
    base::PairTable paths;
    paths.add({~std::uint64_t{0}, names.number("")});
    const auto extend = [&](StackId stack, std::string_view function, Callee callee) {
        const Node node{path_of(places_[stack]), names.number(function), callee};
        const Path path = paths.add({node.caller, node.name});
        if (path == nodes_.size()) nodes_.push_back(node);
        return path;
    };
    for (StackId stack = 1; stack < mpi.size(); ++stack) {
        const auto [caller, frame] = profile.stacks[stack];
        const bool is_left_out = functions == Functions::own && !own.is_own(frame);
        const Path path = mpi.in_call(stack) ? extend(profile.stacks[mpi.call_entry(stack)].caller, mpi.call(stack),
                                                      mpi.in_mpi(stack) ? Callee::mpi : Callee::gpu)
                          : is_left_out      ? path_of(places_[caller])
                                             : extend(caller, profile.frames[frame].name, Callee::function);
        const bool works = teams[stack].activity == TeamStacks::Activity::works;
        places_[stack] = place(path, works ? Activity::running : Activity::waiting_for_team);
    }
    names_.assign(names.keys().begin(), names.keys().end());
    find_branches(profile.counts);
}

void CodePaths::find_branches(std::span<const Count> counts) {
    std::vector<bool> has_callee(size()), branches(size());
    for (const Count& count : counts) branches[path_of_stack(count.stack)] = true;
    for (Path path = 1; path < size(); ++path) {
        if (has_callee[caller_of(path)]) branches[caller_of(path)] = true;
        has_callee[caller_of(path)] = true;
    }
    for (Node& node : nodes_) node.branch = branches[node.caller] ? node.caller : nodes_[node.caller].branch;
}

}  // namespace mpisample::analysis
