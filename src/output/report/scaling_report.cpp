#include "output/report/scaling_report.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "output/report/cost_parts.hpp"

namespace mpisample::output {
namespace {

Table loss_table(const analysis::Scaling& scaling) {
    Table table{
        fmt::format("What a rank loses from {} to {} ranks", scaling.runs.front().ranks, scaling.runs.back().ranks),
        {{"scaling_loss", "share", ColumnKind::share},
         {"lost_s", "lost", ColumnKind::seconds_change},
         {"ideal_s", "ideal", ColumnKind::seconds},
         {"actual_s", "actual", ColumnKind::seconds},
         {"name", "function or MPI call"}}};
    for (const auto& [name, ideal, actual, share] : scaling.functions)
        table.rows.push_back({share, actual - ideal, ideal, actual, name});
    return table;
}

}  // namespace

Table scaled_run_table(const analysis::Scaling& scaling) {
    const bool has_openmp =
        std::ranges::any_of(scaling.runs, [](const auto& run) { return run.pop && run.pop->openmp; });
    Table table{fmt::format("{} scaling, without MPI's start and end", scaling.weak ? "Weak" : "Strong"),
                {{"ranks", "ranks", ColumnKind::count},
                 {"elapsed_s", "elapsed", ColumnKind::seconds},
                 {"speedup", "speed-up", ColumnKind::ratio},
                 {"efficiency", "efficiency", ColumnKind::share},
                 {"cpu_wait_s", "", ColumnKind::seconds},
                 {"parallel", "parallel", ColumnKind::share},
                 {"load_balance", "load balance", ColumnKind::share},
                 {"communication", "communication", ColumnKind::share},
                 {"openmp", has_openmp ? "OpenMP" : "", ColumnKind::share},
                 {"path", "run"}}};
    for (const analysis::ScaledRun& run : scaling.runs) {
        std::vector<Cell> row{run.ranks, run.elapsed, run.speedup, run.efficiency, run.cpu_wait};
        if (const auto& pop = run.pop) {
            row.insert(row.end(), {pop->parallel, pop->load_balance, pop->communication,
                                   pop->openmp ? Cell(*pop->openmp) : Cell()});
        }
        row.resize(table.columns.size() - 1);
        row.emplace_back(run.path);
        table.rows.push_back(std::move(row));
    }
    return table;
}

std::vector<std::string> scaling_caveats(const analysis::Scaling& scaling) {
    std::vector<std::string> texts;
    if (scaling.runs.front().ranks == scaling.runs.back().ranks)
        texts.emplace_back("All runs have the same number of ranks, so this shows only how they differ.");
    for (const analysis::ScaledRun& run : scaling.runs) {
        if (run.cpu_wait < 0.05 * run.elapsed) continue;
        texts.push_back(fmt::format(
            "The {}-rank run lacked a CPU for {} of its time. That is in its elapsed time, and in no function's.",
            run.ranks, format_share(run.cpu_wait / run.elapsed)));
    }
    return texts;
}

Table notable_loss_table(const analysis::Scaling& scaling) {
    Table losses = loss_table(scaling);
    losses.rows.resize(std::ranges::count_if(scaling.functions, [](const auto& loss) { return loss.share >= 0.005; }));
    return losses;
}

std::string scaling_report(const analysis::Scaling& scaling, bool json, std::size_t top) {
    if (json) {
        return json_text({{"weak", scaling.weak},
                          {"runs", to_json(scaled_run_table(scaling))},
                          {"functions", to_json(loss_table(scaling))},
                          {"caveats", scaling_caveats(scaling)}});
    }
    std::string text = to_text(scaled_run_table(scaling), screen_width);
    for (const std::string& caveat : scaling_caveats(scaling)) text += caveat + '\n';
    Table losses = notable_loss_table(scaling);
    keep_top(losses, top);
    return text + '\n' + (losses.rows.empty() ? "No function loses time.\n" : to_text(losses, screen_width));
}

}  // namespace mpisample::output
