#include "output/report/openmp_parts.hpp"

#include <fmt/format.h>

#include <cmath>

#include "output/folded.hpp"
#include "output/report/summary_parts.hpp"

namespace mpisample::output {

Table openmp_region_table(const model::Profile& profile, const analysis::OpenmpSummary& openmp) {
    const Measure measure(profile.run.header);
    Table table{"OpenMP regions, summed over threads and ranks",
                {{"imbalance", "imbalance", ColumnKind::share},
                 measure.column("wait", "waiting"),
                 measure.column("work", "working"),
                 {"function", "region"},
                 {"caller", "opened by"}}};
    for (const auto& [function, opener, working, waiting] : openmp.regions) {
        table.rows.push_back(
            {share_of(waiting, working + waiting), measure(waiting), measure(working), function, opener});
    }
    return table;
}

Table openmp_serial_table(const model::Profile& profile, const analysis::OpenmpSummary& openmp) {
    const Measure measure(profile.run.header);
    Table table{"Serial code that ran while OpenMP workers idled",
                {{"share", "share", ColumnKind::share},
                 measure.column("idle", "idling"),
                 {"function", "in function"},
                 {"caller", "called from"}}};
    for (const auto& [function, caller, idle] : openmp.serial) {
        const auto weight = static_cast<std::uint64_t>(std::llround(idle));
        table.rows.push_back({share_of(weight, openmp.idle), measure(weight), function, caller});
    }
    return table;
}

std::string openmp_verdict(const model::Profile& profile, const analysis::OpenmpSummary& openmp) {
    constexpr double notable_loss = 0.1;
    const double waiting = share_of(openmp.waiting, openmp.total);
    const double idle = share_of(openmp.idle, openmp.total);
    if (!profile.run.header.event_is_time || waiting + idle < notable_loss) return "";
    std::string text = " OpenMP threads wait in regions for " + format_share(waiting) + " of their time";
    if (!openmp.regions.empty() && 2 * waiting >= notable_loss)
        text += fmt::format(", most in one that {} opens", short_name(openmp.regions.front().opener));
    text += ", and idle between regions for " + format_share(idle);
    if (!openmp.serial.empty() && 2 * idle >= notable_loss)
        text += fmt::format(", most while {} runs", short_name(openmp.serial.front().function));
    return text + '.';
}

}  // namespace mpisample::output
