#include "analysis/openmp/team_blame.hpp"

#include <algorithm>

namespace mpisample::analysis {

template <typename Visit>
void TeamBlame::for_each_overlap(const TimedCount& sample, Visit visit) const {
    const std::uint32_t team = teams_[sample.stack].team;
    if (team == 0 || !sample.principal) return;
    const auto first = std::ranges::lower_bound(waits_, sample.begin_ns - longest_wait_ns_, {}, &Wait::begin_ns);
    for (auto wait = first; wait != waits_.end() && wait->begin_ns < sample.end_ns; ++wait) {
        const std::int64_t shared_ns =
            std::min(wait->end_ns, sample.end_ns) - std::max(wait->begin_ns, sample.begin_ns);
        if (wait->team == team && shared_ns > 0) visit(static_cast<std::size_t>(wait - waits_.begin()), shared_ns);
    }
}

TeamBlame::TeamBlame(const TeamStacks& teams, model::RankReader& rank, Charge direct)
    : teams_(teams), direct_(std::move(direct)) {
    if (teams.empty()) return;
    rank.read_timeline([&](std::span<const TimedCount> samples) {
        for (const TimedCount& sample : samples) {
            const TeamStacks::Facts facts = teams[sample.stack];
            const double charge = facts.activity == TeamStacks::Activity::waits ? direct_(sample) : 0;
            if (charge <= 0) continue;
            waits_.push_back({sample.begin_ns, sample.end_ns, facts.team, sample.thread, charge});
            longest_wait_ns_ = std::max(longest_wait_ns_, sample.end_ns - sample.begin_ns);
        }
    });
    if (waits_.empty()) return;
    std::ranges::stable_sort(waits_, {}, &Wait::begin_ns);
    rank.read_timeline([&](std::span<const TimedCount> samples) {
        for (const TimedCount& sample : samples) {
            if (teams[sample.stack].activity != TeamStacks::Activity::works) continue;
            for_each_overlap(sample, [&](std::size_t index, std::int64_t shared_ns) {
                if (waits_[index].thread != sample.thread) waits_[index].worked_ns += shared_ns;
            });
        }
    });
    std::erase_if(waits_, [](const Wait& wait) { return wait.worked_ns == 0; });
}

double TeamBlame::charge(const TimedCount& sample) const {
    if (waits_.empty()) return direct_(sample);
    const bool works = teams_[sample.stack].activity == TeamStacks::Activity::works;
    double taken_over = 0;
    bool has_passed_on = false;
    for_each_overlap(sample, [&](std::size_t index, std::int64_t shared_ns) {
        const Wait& wait = waits_[index];
        if (wait.thread == sample.thread) {
            has_passed_on |= !works && 2 * shared_ns > sample.end_ns - sample.begin_ns;
        } else if (works) {
            taken_over += wait.charge * static_cast<double>(shared_ns) / static_cast<double>(wait.worked_ns);
        }
    });
    return has_passed_on ? 0 : direct_(sample) + taken_over;
}

}  // namespace mpisample::analysis
