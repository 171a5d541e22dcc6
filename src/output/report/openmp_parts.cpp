#include "output/report/openmp_parts.hpp"

#include <cmath>

#include "output/report/summary_parts.hpp"

namespace mpisample::output {

Table openmp_region_table(const model::Profile& profile, const analysis::OpenmpSummary& openmp) {
    const Measure measure(profile.run.header);
    Table table{"OpenMP regions, summed over threads and ranks",
                {{"imbalance", "imbalance", ColumnKind::share},
                 measure.column("wait", "waiting"),
                 measure.column("opening", "of it opening"),
                 measure.column("work", "working"),
                 {"function", "region"},
                 {"caller", "opened by"}}};
    for (const auto& [function, opener, working, waiting, opening_periods] : openmp.regions) {
        const std::uint64_t opening = std::min<std::uint64_t>(waiting, std::llround(opening_periods));
        table.rows.push_back({share_of(waiting - opening, working + waiting), measure(waiting), measure(opening),
                              measure(working), function, opener});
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

}  // namespace mpisample::output
