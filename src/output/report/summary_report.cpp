#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "output/report/reports.hpp"
#include "output/report/summary_parts.hpp"

namespace mpisample::output {
namespace {

std::string paragraph(std::string_view text) {
    constexpr std::size_t width = 100;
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
              {"elapsed_s", longest_elapsed_s(profile)},
              {"mpi_share", share_of(totals.in_mpi(), totals.total())},
              {"verdict", verdict(profile, summary)},
              {"stragglers", stragglers},
              {"caveats", caveats(profile, summary)},
              {"samples",
               {{"total", quality.total},
                {"lost", quality.lost},
                {"truncated", quality.truncated},
                {"unreadable", quality.unreadable}}},
              {"ranks", to_json(rank_table(profile, summary))}};
    for (const auto& [key, table] : summary_tables(profile, summary)) json[key] = to_json(table);
    return json_text(json);
}

std::string summary_text(const model::Profile& profile, const analysis::Summary& summary,
                         const SummaryOptions& options) {
    std::string text = fmt::format("{}\n{}\n{}\n\n{}", command_of(profile), run_facts(profile), sample_facts(profile),
                                   paragraph(verdict(profile, summary)));
    for (const std::string& caveat : caveats(profile, summary)) text += paragraph(caveat);
    for (const Table& table : shortened(summary_tables(profile, summary), options.top)) text += '\n' + to_text(table);
    if (options.per_rank) text += '\n' + to_text(rank_table(profile, summary));
    return text;
}

}  // namespace

std::string summary_report(const model::Profile& profile, const analysis::Summary& summary,
                           const SummaryOptions& options) {
    return options.json ? summary_json(profile, summary) : summary_text(profile, summary, options);
}

}  // namespace mpisample::output
