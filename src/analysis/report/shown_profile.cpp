#include "analysis/report/shown_profile.hpp"

#include "base/error.hpp"

namespace mpisample::analysis {

ShownProfile::ShownProfile(Profile profile, View view, Detail detail)
    : profile_(std::move(profile)), mpi_(profile_), view_(profile_, mpi_, view, detail) {
    for (std::size_t kind = 0; kind < sample_kind_count; ++kind) {
        for (const std::string_view name : kind_frames(static_cast<SampleKind>(kind))) {
            markers_[kind].push_back(static_cast<FrameId>(profile_.frames.size()));
            profile_.frames.emplace_back().name = name;
        }
    }
}

bool ShownProfile::shows(const Count& count) const {
    return profile_.selection.counts(count.kind, count.main_thread) && view_.show(count);
}

std::vector<FrameId> ShownProfile::frames(const Count& count) const {
    const auto shown = view_.show(count);
    if (!shown || !shows(count)) return {};
    std::vector<FrameId> frames = profile_.frames_of(shown->stack);
    const auto& markers = markers_[static_cast<std::size_t>(shown->kind)];
    frames.insert(frames.end(), markers.begin(), markers.end());
    return frames;
}

Profile load_samples(const Run& run, const Selection& selection) {
    Profile profile = load_profile(run, selection);
    if (profile.counts.empty()) {
        throw base::Error("there are no samples; check --ranks, --from, --to and --region, or record a longer run");
    }
    return profile;
}

}  // namespace mpisample::analysis
