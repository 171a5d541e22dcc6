#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "output/folded.hpp"
#include "output/report/reports.hpp"
#include "output/report/summary_parts.hpp"

namespace mpisample::output {
namespace {

std::string changes_phrase(const analysis::WhatIf& changes) {
    std::vector<std::string> parts;
    parts.reserve(changes.faster.size() + changes.balanced.size() + 1);
    for (const auto& [function, factor] : changes.faster)
        parts.push_back(fmt::format("{} {:g} times as fast", printable(function), factor));
    for (const std::string& function : changes.balanced) parts.push_back(printable(function) + " balanced");
    if (changes.has_ideal_network) parts.emplace_back("an ideal network");
    return fmt::format("{}", fmt::join(parts, " and "));
}

std::vector<std::string> forecast_caveats(const model::Profile& profile, const analysis::Forecast& forecast) {
    std::vector<std::string> texts;
    if (profile.run.header.world_size > profile.ranks.size())
        texts.emplace_back("Only some ranks are recorded or chosen, and waits for the others are left as they were.");
    if (forecast.unknown_share >= analysis::notable_share) {
        texts.push_back(
            fmt::format("For {} of the time in MPI the partners' calls are not recorded. It is left as it "
                        "was, so the gain may be larger.",
                        format_share(forecast.unknown_share)));
    }
    if (forecast.preempted_share >= analysis::notable_share) {
        texts.push_back(
            fmt::format("Ranks lacked a CPU for {} of the time, and the prediction takes that load to stay.",
                        format_share(forecast.preempted_share)));
    }
    return texts;
}

}  // namespace

std::string predict_report(const model::Profile& profile, const analysis::WhatIf& changes,
                           const analysis::Forecast& forecast, bool json) {
    const double elapsed_s = profile.elapsed_s();
    const double saves_s = std::min(forecast.prediction.saves_s, elapsed_s), error_s = forecast.prediction.error_s;
    const std::vector<std::string> limits = forecast_caveats(profile, forecast);
    if (json) {
        return json_text({{"elapsed_s", elapsed_s},
                          {"predicted_s", elapsed_s - saves_s},
                          {"saves_s", saves_s},
                          {"error_s", error_s},
                          {"caveats", limits}});
    }
    std::string text = fmt::format("{}\n{}\n\n", command_of(profile), run_facts(profile));
    text += paragraph(fmt::format("With {}, the run would take {} instead of {}. That {} {} (+-{}), or {} of it.",
                                  changes_phrase(changes), format_seconds(elapsed_s - saves_s),
                                  format_seconds(elapsed_s), saves_s >= 0 ? "saves" : "costs",
                                  format_seconds(std::abs(saves_s)), format_seconds(error_s),
                                  format_share(elapsed_s > 0 ? std::abs(saves_s) / elapsed_s : 0)));
    for (const std::string& limit : limits) text += paragraph(limit);
    return text;
}

}  // namespace mpisample::output
