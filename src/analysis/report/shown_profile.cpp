#include "analysis/report/shown_profile.hpp"

namespace mpisample::analysis {

ShownProfile::ShownProfile(Profile profile, View view, Detail detail)
    : profile_(std::move(profile)), mpi_(profile_), tree_(profile_), view_(tree_, mpi_, view, detail) {
    for (std::size_t kind = 0; kind < sample_kind_count; ++kind) {
        for (const std::string_view name : model::kind_frames(static_cast<SampleKind>(kind))) {
            markers_[kind].push_back(static_cast<FrameId>(tree_.frames.size()));
            tree_.frames.emplace_back().name = name;
        }
    }
}

std::optional<Count> ShownProfile::show(const Count& count) const {
    return profile_.selection.counts(count.kind, count.main_thread) ? view_.show(count) : std::nullopt;
}

std::vector<FrameId> ShownProfile::frames(const Count& count) const {
    const auto shown = show(count);
    if (!shown) return {};
    std::vector<FrameId> frames = tree_.frames_of(shown->stack);
    const auto& markers = markers_[static_cast<std::size_t>(shown->kind)];
    frames.insert(frames.end(), markers.begin(), markers.end());
    return frames;
}

}  // namespace mpisample::analysis
