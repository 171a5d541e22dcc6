#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "output/report/cost_parts.hpp"
#include "output/report/finding_texts.hpp"
#include "output/report/reports.hpp"
#include "output/report/sampling_rates.hpp"

namespace mpisample::output {
namespace {

Json sampling_json(const model::Profile& profile) {
    Json list = Json::array();
    for (const SamplingRates& rates : sampling_rates(profile)) {
        list.push_back({{"by", rates.trigger == format::Trigger::cpu_timer ? "cpu_timers" : "perf_events"},
                        {"ranks", rates.ranks},
                        {"highest_hz", rates.highest_hz},
                        {"lowest_hz", rates.lowest_hz}});
    }
    return list;
}

std::string summary_json(const model::Profile& profile, const analysis::Summary& summary) {
    const analysis::StateWeights totals = summary.state_totals();
    const model::Quality& quality = profile.quality;
    Json stragglers = summary.lateness ? Json::array() : Json();
    if (summary.lateness) {
        for (const std::size_t index : summary.lateness->stragglers) stragglers.push_back(profile.ranks[index].rank);
    }
    Json json{{"run", profile.run.header.run_id},
              {"command", profile.run.header.command},
              {"event", profile.run.header.event},
              {"sampling", sampling_json(profile)},
              {"elapsed_s", longest_elapsed_s(profile)},
              {"mpi_share", share_of(totals.in_mpi(), totals.total())},
              {"verdict", whole_verdict(profile, summary)},
              {"stragglers", stragglers},
              {"caveats", caveats(profile, summary)},
              {"samples",
               {{"total", quality.total},
                {"lost", quality.lost},
                {"truncated", quality.truncated},
                {"unreadable", quality.unreadable}}},
              {"ranks", to_json(rank_table(profile, summary))}};
    add_findings_json(profile, summary, json);
    for (const KeyedTable& keyed : summary_tables(profile, summary)) json[keyed.key] = to_json(keyed.table);
    add_costs_json(summary.costs, json);
    return json_text(json);
}

/// Unless the user has chosen their number, rows give way until all fits one screen.
std::string tables_text(const model::Profile& profile, const analysis::Summary& summary, std::size_t top,
                        std::ptrdiff_t lines_above) {
    constexpr std::ptrdiff_t screen_lines = 60;
    const std::size_t fewest_rows = top == SummaryOptions().top ? 2 : top;
    const std::vector<KeyedTable> tables = summary_tables(profile, summary);
    for (;; --top) {
        std::string text;
        for (const Table& table : shortened(std::vector(tables), top)) text += '\n' + to_text(table, screen_width);
        if (top == fewest_rows || lines_above + std::ranges::count(text, '\n') <= screen_lines) return text;
    }
}

std::string summary_text(const model::Profile& profile, const analysis::Summary& summary,
                         const SummaryOptions& options) {
    std::string text = fmt::format("{}\n{}\n{}\n", cut_short(command_of(profile), screen_width - 3), run_facts(profile),
                                   sample_facts(profile));
    for (const std::string& line : cost_facts(profile, summary)) text += line + '\n';
    text += '\n' + paragraph(whole_verdict(profile, summary));
    if (summary.lateness && !summary.lateness->findings.list.empty() && !(summary.hang && summary.hang->hung))
        text += paragraph(finding_remedy(summary.lateness->findings.list.front()));
    for (const std::string& caveat : caveats(profile, summary)) text += paragraph(caveat);
    text += tables_text(profile, summary, options.top, std::ranges::count(text, '\n'));
    if (!options.per_rank) return text;
    for (const Table& table : {rank_table(profile, summary), rank_cost_table(profile, summary.costs)}) {
        if (!table.rows.empty()) text += '\n' + to_text(table, screen_width);
    }
    return text;
}

}  // namespace

std::string paragraph(std::string_view text) {
    constexpr std::size_t width = screen_width;
    std::string lines;
    std::size_t line_start = 0;
    for (const std::string_view word : base::split(text, ' ')) {
        const bool fits = lines.size() - line_start + word.size() < width;
        if (!lines.empty()) lines += fits ? ' ' : '\n';
        if (!fits) line_start = lines.size();
        lines += word;
    }
    return lines + '\n';
}

std::string summary_report(const model::Profile& profile, const analysis::Summary& summary,
                           const SummaryOptions& options) {
    return options.json ? summary_json(profile, summary) : summary_text(profile, summary, options);
}

}  // namespace mpisample::output
