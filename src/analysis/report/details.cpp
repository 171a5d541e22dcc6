#include "analysis/report/details.hpp"

namespace mpisample::analysis {

Details find_details(const Profile& profile, const Summary& summary) {
    Details details;
    for (const std::string& name : summary.costs.counter_names) {
        if (name == profile.selection.metric) continue;
        details.counter_names.push_back(name);
        details.counter_totals.push_back(counter_totals(profile, name));
    }
    const auto lines_in = [&](model::TimeKind time) {
        model::Selection selection = profile.selection;
        selection.time = time;
        return source_costs(profile, selection, [](const Frame& frame) { return !frame.file.empty(); });
    };
    details.wall_lines = lines_in(model::TimeKind::wall);
    details.cpu_lines = lines_in(model::TimeKind::cpu);
    if (!profile.selection.is_whole_run()) return details;
    constexpr std::uint32_t most_blocks = 32;
    SiteNames unused;
    details.sites = find_call_sites(profile, {});
    details.traffic = sum_in_blocks(count_messages(profile, false, unused).pairs, most_blocks);
    return details;
}

}  // namespace mpisample::analysis
