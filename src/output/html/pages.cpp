#include "output/html/pages.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "base/text.hpp"
#include "output/folded.hpp"
#include "output/html/page_parts.hpp"
#include "output/html/page_text.hpp"
#include "output/report/cost_parts.hpp"
#include "output/report/scaling_report.hpp"
#include "output/report/verdict.hpp"

namespace mpisample::output {
namespace {

/// The page before and after its data.
constexpr std::string_view page_halves[] = {
#include "page_halves.inc"
};

constexpr std::size_t most_heading_bytes = 100'000, most_named_ranks = 24, most_late_rows = 8;

std::string page_with(const Json& data) {
    return std::string(page_halves[0]) + script_safe_json(data) + std::string(page_halves[1]);
}

/// The places in Profile::ranks of the ranks that `text` names, as in "ranks 3, 7 and 9", and of the worst stragglers.
/// Of a range it takes the ends. Reading the sentences keeps this true whatever they come to say.
std::vector<std::size_t> named_ranks(const model::Profile& profile, const analysis::Summary& summary,
                                     const std::string& text) {
    std::vector<std::size_t> named;
    const auto add = [&](std::size_t index) {
        if (named.size() < most_named_ranks && std::ranges::count(named, index) == 0) named.push_back(index);
    };
    const std::regex list(R"(\b[Rr]anks? \d{1,9}((, ?| and |-)\d{1,9}\b(?! more|\.\d|%))*)"), number(R"(\d+)");
    const std::sregex_iterator end;
    for (std::sregex_iterator ranks(text.begin(), text.end(), list); ranks != end; ++ranks) {
        for (std::sregex_iterator rank((*ranks)[0].first, (*ranks)[0].second, number); rank != end; ++rank) {
            const auto found = std::ranges::find(profile.ranks, std::stoul(rank->str()), &model::Rank::rank);
            if (found != profile.ranks.end()) add(found - profile.ranks.begin());
        }
    }
    if (!summary.lateness) return named;
    const std::span stragglers(summary.lateness->stragglers);
    std::ranges::for_each(stragglers.first(std::min(stragglers.size(), most_late_rows)), add);
    return named;
}

/// The command that all runs share, or else their programs without arguments.
std::string common_command(const std::vector<std::vector<std::string>>& commands) {
    if (std::ranges::count(commands, commands.front()) == std::ssize(commands))
        return fmt::format("{}", fmt::join(commands.front(), " "));
    std::set<std::string> programs;
    for (const std::vector<std::string>& command : commands) {
        if (!command.empty()) programs.insert(command.front());
    }
    return fmt::format("{}", fmt::join(programs, ", "));
}

}  // namespace

std::string run_page(const model::Profile& profile, const analysis::MpiStacks& mpi, const analysis::Summary& summary,
                     const analysis::Details& details, const PageOptions& options) {
    const Measure measure(profile.run.header);
    const std::vector<std::string>& counters = details.counter_names;
    const Verdict verdict(profile, summary);
    const std::string sentences = fmt::format("{} {}", verdict.headline, fmt::join(verdict.notes, " "));
    std::vector<std::string> warnings = caveats(profile, summary);
    warnings.insert(warnings.end(), options.warnings.begin(), options.warnings.end());
    const std::string told = fmt::format("{} {}", verdict.whole, fmt::join(warnings, " "));

    Json states = Json::array();
    for (const auto& [key, label] : analysis::state_names) states.push_back({{"key", key}, {"label", label}});
    std::string facts = run_facts(profile) + " · " + sample_facts(profile);
    if (!profile.selection.region.empty()) facts += " · only the region " + printable(profile.selection.region);
    if (profile.selection.threads == model::ThreadChoice::main) facts += " · only main threads";
    const std::string command = fmt::format("{}", fmt::join(profile.run.header.command, " "));
    Json data{{"kind", "run"},
              {"command", cut_short(printable(command), most_heading_bytes)},
              {"arguments", page_texts(options.arguments, most_heading_bytes)},
              {"facts", facts},
              {"verdict", base::trim(sentences)},
              {"findings", page_findings(profile, summary, verdict.findings)},
              {"warnings", page_texts(warnings, most_heading_bytes)},
              {"tables", page_tables(profile, summary, details.sites)},
              {"traffic", page_traffic(details.traffic)},
              {"costs", cost_facts(profile, summary)},
              {"states", states},
              {"period", measure(1)},
              {"event", measure.is_time() ? "" : printable(measure.noun())},
              {"counters", page_texts(counters, most_heading_bytes)}};

    const PageStacks stacks(profile, mpi, details.counter_totals);
    const PageGrid grid(profile, summary, named_ranks(profile, summary, told), stacks.weights());
    stacks.add_to(data);
    add_page_timeline(profile, mpi, summary, stacks, grid, counters, data);
    data["trace"] = page_trace(profile, grid);
    data["source"] = page_source(profile, details, stacks.names(), options.source);
    return page_with(data);
}

std::string scaling_page(const analysis::Scaling& scaling, const std::vector<std::vector<std::string>>& commands,
                         const std::vector<std::string>& warnings) {
    const analysis::ScaledRun &first = scaling.runs.front(), &last = scaling.runs.back();
    const Table runs = scaled_run_table(scaling), losses = notable_loss_table(scaling);
    Json tables{page_table(runs)};
    std::string sentences = fmt::format("From {} to {} ranks the speed-up is {:.2f}, an efficiency of {}.", first.ranks,
                                        last.ranks, last.speedup, format_share(last.efficiency));
    if (!losses.rows.empty()) {
        const analysis::ScalingLoss& worst = scaling.functions.front();
        sentences +=
            fmt::format(" {} of the loss is in {}.", format_share(worst.share), printable(abbreviated(worst.name)));
        tables.push_back(page_table(losses, "loss"));
    }
    std::vector<std::string> all_warnings = scaling_caveats(scaling);
    all_warnings.insert(all_warnings.end(), warnings.begin(), warnings.end());
    const std::string heading =
        fmt::format("{} scaling of {}", scaling.weak ? "Weak" : "Strong", common_command(commands));
    return page_with({{"kind", "scaling"},
                      {"command", cut_short(printable(heading), most_heading_bytes)},
                      {"facts", fmt::format("{} runs, without MPI's start and end", scaling.runs.size())},
                      {"verdict", sentences},
                      {"warnings", page_texts(all_warnings, most_heading_bytes)},
                      {"tables", tables},
                      {"runs", to_json(runs)}});
}

}  // namespace mpisample::output
