#include "analysis/report/shown_profile.hpp"

#include "analysis/mpi_state/rank_times.hpp"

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

void ShownProfile::read_timeline(model::RankReader& rank,
                                 const std::function<void(const TimedCount&, std::optional<State>)>& visit) const {
    const RankTimes times = measure_rank(mpi_, rank.counts());
    rank.read_timeline([&](std::span<const TimedCount> samples) {
        for (const TimedCount& sample : samples)
            visit(sample, times.is_rank_thread(sample) ? std::optional(mpi_.state(sample)) : std::nullopt);
    });
}

}  // namespace mpisample::analysis
