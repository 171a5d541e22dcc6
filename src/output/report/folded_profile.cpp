#include <algorithm>

#include "base/error.hpp"
#include "base/numbering.hpp"
#include "base/text.hpp"
#include "output/folded.hpp"
#include "output/report/reports.hpp"

namespace mpisample::output {
namespace {

analysis::Profile profile_of_folded(const FoldedStacks& folded) {
    analysis::Profile profile;
    profile.run.header.event = "samples";
    profile.run.header.event_is_time = false;
    profile.run.header.period = 1;
    base::Numbering<std::pair<std::string_view, bool>> frames;
    base::Numbering<std::pair<analysis::StackId, analysis::FrameId>> stacks;
    for (const auto& [text, weight] : folded) {
        analysis::StackId stack = analysis::root_stack;
        for (const std::string_view name : base::split(text, ';')) {
            stack = 1 + stacks.number({stack, frames.number({name, stack == analysis::root_stack})});
        }
        profile.counts.push_back({.stack = stack, .main_thread = true, .principal = true, .weight = weight});
        profile.quality.total += weight;
    }
    for (const auto& [name, is_outermost] : frames.keys()) {
        analysis::Frame& frame = profile.frames.emplace_back();
        frame.name = name;
        if (is_outermost) frame.kind = analysis::FrameKind::program;
    }
    profile.stacks.emplace_back();
    for (const auto& [caller, frame] : stacks.keys()) profile.stacks.push_back({caller, frame});
    return profile;
}

}  // namespace

analysis::Profile load_samples_or_folded(const std::vector<std::string>& paths, const analysis::Selection& selection) {
    if (paths.empty() || !std::ranges::all_of(paths, may_be_folded)) {
        return analysis::load_samples(analysis::find_run(paths, selection), selection);
    }
    if (!selection.ranks.is_everything() || selection.has_window() || !selection.region.empty() ||
        selection.threads != analysis::ThreadChoice::usual || selection.time != analysis::TimeKind::cpu) {
        throw base::UsageError("samples cannot be chosen from folded files; give those options when you make them");
    }
    FoldedStacks folded;
    for (const std::string& path : paths) read_folded(path, folded);
    if (folded.empty()) throw base::Error("there are no samples in " + paths.front());
    analysis::Profile profile = profile_of_folded(folded);
    profile.run.header.command = paths;
    return profile;
}

}  // namespace mpisample::output
