#include <set>

#include "analysis/costs/costs.hpp"
#include "analysis/report/spreads.hpp"
#include "base/text.hpp"
#include "runtimes/libraries.hpp"

namespace mpisample::analysis {
namespace {

bool is_user_code(const Frame& frame) {
    return frame.kind == FrameKind::code && !frame.kernel && !frame.module.empty();
}

/// Whether a frame's name helps the user to identify the nameless code below it. The C library's functions that start a
/// thread do not.
bool is_telling_name(const Frame& frame) {
    if (frame.is_marker() || frame.kind == FrameKind::state || frame.name == "_start") return false;
    return frame.name_kind == symbols::NameKind::symbol && frame.library() != runtimes::LibraryKind::system;
}

}  // namespace

std::vector<LibraryCost> library_costs(const Profile& profile, const MpiStacks& mpi) {
    struct Sums {
        std::uint64_t weight = 0, unnamed = 0;
        bool is_known = false, is_of_distribution = false;
        std::map<std::string_view, std::uint64_t> callers;
    };
    std::set<std::string_view> programs;
    std::vector<bool> telling;
    for (const Frame& frame : profile.frames) {
        if (frame.kind == FrameKind::program) programs.insert(frame.name);
        telling.push_back(is_telling_name(frame));
    }
    const auto frame_of = [&](StackId stack) -> const Frame& { return profile.frames[profile.stacks[stack].frame]; };
    std::map<std::string_view, Sums> by_name;
    for (const Count& count : profile.counts) {
        if (!profile.selection.counts(count.kind, count.main_thread)) continue;
        StackId stack = count.stack;
        while (stack != root_stack && !is_user_code(frame_of(stack))) stack = profile.stacks[stack].caller;
        if (stack == root_stack) continue;
        Sums& sums = by_name[base::base_name(frame_of(stack).module)];
        if (sums.weight == 0) {
            sums.is_known = frame_of(stack).library() != runtimes::LibraryKind::own;
            sums.is_of_distribution = runtimes::is_of_distribution(frame_of(stack).module);
        }
        sums.weight += count.weight;
        if (frame_of(stack).name_kind != symbols::NameKind::address || mpi.in_call(stack)) continue;
        sums.unnamed += count.weight;
        while (stack != root_stack && !telling[profile.stacks[stack].frame]) stack = profile.stacks[stack].caller;
        sums.callers[stack == root_stack ? std::string_view() : frame_of(stack).name] += count.weight;
    }
    std::vector<LibraryCost> libraries;
    for (const auto& [name, sums] : by_name) {
        const auto caller = std::ranges::max_element(sums.callers, {}, [](const auto& entry) { return entry.second; });
        libraries.push_back({std::string(name), programs.contains(name), sums.is_known, sums.weight, sums.unnamed,
                             caller == sums.callers.end() ? "" : std::string(caller->first), sums.is_of_distribution});
    }
    sort_largest_first(libraries, &LibraryCost::weight);
    return libraries;
}

}  // namespace mpisample::analysis
