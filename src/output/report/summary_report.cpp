#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "output/report/cost_parts.hpp"
#include "output/report/finding_texts.hpp"
#include "output/report/reports.hpp"
#include "output/report/sampling_rates.hpp"
#include "output/report/verdict.hpp"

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
              {"elapsed_s", profile.elapsed_s()},
              {"mpi_share", share_of(totals.in_mpi(), totals.total())},
              {"verdict", Verdict(profile, summary).whole},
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
    add_costs_json(profile, summary.costs, json);
    return json_text(json);
}

/// Wraps the text into indented lines. `mark`, such as "1.", stands in the first line's indent.
std::string indented(std::string_view text, std::string_view mark, std::size_t indent) {
    std::string lines = fmt::format("{:{}}", mark, indent);
    std::size_t line_start = 0;
    bool is_first = true;
    for (const std::string_view word : base::split(text, ' ')) {
        if (lines.size() - line_start + word.size() < screen_width || is_first) {
            if (!std::exchange(is_first, false)) lines += ' ';
        } else {
            line_start = lines.size() + 1;
            lines += '\n' + std::string(indent, ' ');
        }
        lines += word;
    }
    return lines + '\n';
}

std::string verdict_text(const model::Profile& profile, const analysis::Summary& summary, bool all) {
    constexpr std::size_t most_shown = 4;
    const Verdict verdict(profile, summary);
    std::string text = verdict.headline.empty() ? "" : '\n' + paragraph(verdict.headline);
    const std::size_t shown = all ? verdict.findings.size() : std::min(most_shown, verdict.findings.size());
    for (std::size_t index = 0; index < shown; ++index) {
        const analysis::Finding& finding = verdict.findings[index];
        text += '\n' + indented(finding_title(finding), fmt::format("{}.", index + 1), 3) +
                indented(finding_text(profile, summary, finding), "", 3) +
                indented("Try: " + finding_remedy(finding), "", 3);
    }
    if (shown < verdict.findings.size())
        text += fmt::format("\n--all shows {} more.\n", verdict.findings.size() - shown);
    std::string notes;
    for (const std::string& note : verdict.notes) notes += paragraph(note);
    for (const std::string& caveat : caveats(profile, summary)) notes += paragraph(caveat);
    return notes.empty() ? text : text + '\n' + notes;
}

/// Unless the user has chosen the number of rows, it is reduced until the summary fits one screen.
std::string tables_text(const model::Profile& profile, const analysis::Summary& summary, const SummaryOptions& options,
                        std::ptrdiff_t lines_above) {
    constexpr std::ptrdiff_t screen_lines = 60;
    const std::size_t fewest_rows = options.top == SummaryOptions().top && !options.all ? 2 : options.top;
    const std::vector<KeyedTable> tables = summary_tables(profile, summary);
    for (std::size_t top = options.top;; --top) {
        std::string text;
        for (const Table& table : shortened(std::vector(tables), top, options.all))
            text += '\n' + to_text(table, screen_width);
        if (top == fewest_rows || lines_above + std::ranges::count(text, '\n') <= screen_lines) return text;
    }
}

std::string summary_text(const model::Profile& profile, const analysis::Summary& summary,
                         const SummaryOptions& options) {
    std::string text =
        fmt::format("{}\n{}\n{}\n{}", cut_short(command_of(profile), screen_width - 3), run_facts(profile),
                    sample_facts(profile), verdict_text(profile, summary, options.all));
    std::string facts;
    for (const std::string& line : cost_facts(profile, summary)) facts += paragraph(line);
    if (!facts.empty()) text += '\n' + facts;
    text += tables_text(profile, summary, options, std::ranges::count(text, '\n'));
    if (!options.per_rank) return text;
    for (const Table& table : {rank_table(profile, summary), rank_cost_table(profile, summary.costs)}) {
        if (!table.rows.empty()) text += '\n' + to_text(table, screen_width);
    }
    return text;
}

}  // namespace

std::string paragraph(std::string_view text) {
    return indented(text, "", 0);
}

std::string summary_report(const model::Profile& profile, const analysis::Summary& summary,
                           const SummaryOptions& options) {
    return options.json ? summary_json(profile, summary) : summary_text(profile, summary, options);
}

}  // namespace mpisample::output
