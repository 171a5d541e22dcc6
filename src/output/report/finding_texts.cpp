#include "output/report/finding_texts.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "model/calls/counted_calls.hpp"
#include "model/warnings.hpp"
#include "output/folded.hpp"
#include "output/report/reports.hpp"
#include "output/report/summary_parts.hpp"

namespace mpisample::output {
namespace {

using analysis::Finding;
using FindingKind = Finding::Kind;

std::vector<std::uint32_t> world_ranks(const model::Profile& profile, std::span<const std::size_t> indices) {
    std::vector<std::uint32_t> ranks;
    ranks.reserve(indices.size());
    for (const std::size_t index : indices) ranks.push_back(profile.ranks[index].rank);
    return ranks;
}

/// Such as "ranks waited 2.0 s in all, 80.0% of it while it was running solve, called from main".
std::string blame_clause(const model::Profile& profile, const analysis::Lateness& lateness, const Finding& finding,
                         std::string_view subject) {
    const double blamed_s = profile.amount(lateness.blamed);
    const bool is_on_gpu = finding.kind != FindingKind::late_progress && !finding.call.empty();
    const bool is_blocked = 2 * finding.blocked_s > finding.cost_s;
    const double own_s = is_on_gpu    ? finding.cost_s
                         : is_blocked ? finding.blocked_s
                                      : finding.cost_s - finding.blocked_s;
    const std::string doing = is_on_gpu    ? fmt::format("at work on a GPU, in {} from", printable(finding.call))
                              : is_blocked ? "blocked in"
                                           : "running";
    return fmt::format("ranks waited {} for others, {} of it while {} {} {}", format_seconds(blamed_s),
                       format_share(own_s / std::max(own_s, blamed_s)), subject, doing, place_in_program(finding));
}

std::string imbalance_text(const model::Profile& profile, const analysis::Lateness& lateness, const Finding& finding) {
    std::vector<std::size_t> stragglers = finding.ranks;
    std::erase_if(stragglers, [&](std::size_t index) { return std::ranges::count(lateness.stragglers, index) == 0; });
    const bool is_one = finding.ranks.size() == 1;
    std::string text =
        2 * stragglers.size() >= finding.ranks.size()
            ? rank_names(profile, stragglers) + (stragglers.size() == 1 ? " is a straggler" : " are stragglers")
            : rank_names(profile, finding.ranks) + (is_one ? " is late at times" : " are late in turn");
    text += ": " + blame_clause(profile, lateness, finding, is_one ? "it was" : "they were") + '.';
    if (finding.is_stall) text += " Most of that came in single delays of 0.1 s or more.";
    if (finding.late_s > finding.mean_s) {
        text +=
            fmt::format(" {} {} there, and the mean of all ranks is {}.", is_one ? "It spent" : "On average they spent",
                        format_seconds(finding.late_s), format_seconds(finding.mean_s));
    }
    return text + gain_sentence(profile, finding, "Balancing it");
}

std::string call_in_function(const Finding& finding) {
    return printable(finding.call) + (finding.function.empty() ? "" : " in " + short_name(finding.function));
}

std::string matching_text(const model::Profile& profile, const Finding& finding) {
    const analysis::MatchQueues& queues = finding.queues;
    const std::string queue =
        queues.most_unexpected.unexpected >= queues.most_posted.posted
            ? fmt::format("at least {} messages had come before their receives, {} of them from rank {}",
                          queues.most_unexpected.unexpected, queues.from_sender, queues.sender)
            : fmt::format("at least {} receives were posted at once", queues.most_posted.posted);
    return fmt::format("Rank {} searches a long queue for {}, most of all in {}: {}.{}{}", queues.rank,
                       format_seconds(finding.late_s), call_in_function(finding), queue,
                       finding.ranks.size() > 1 ? fmt::format(" So do {} more ranks.", finding.ranks.size() - 1) : "",
                       gain_sentence(profile, finding, "Without the search, the job"));
}

struct KindWords {
    std::string_view title, table;
};

/// In the order of Finding::Kind.
constexpr std::array<KindWords, Finding::kind_names.size()> kind_words{{
    {"Imbalance", "blame"},
    {"Ranks work one after another", "blame"},
    {"Latency", "call_sites"},
    {"Late progress", "blame"},
    {"A rank died", "states"},
    {"Long match queues", "mpi_calls"},
    {"A slow transport", "transports"},
    {"Page faults", "functions"},
    {"System calls", "functions"},
    {"Garbage collection", "functions"},
    {"More threads than CPUs", "states"},
    {"Shared CPUs", "states"},
    {"I/O", "files"},
    {"Growing memory", "nodes"},
    {"OpenMP", "openmp_regions"},
    {"A slow library", "libraries"},
    {"A scalar loop", "functions"},
    {"Bound by launches", "call_sites"},
}};

}  // namespace

std::string place_in_program(const Finding& finding) {
    const std::string text = model::site_text(short_name(finding.function),
                                              short_name(std::string(base::base_name(finding.file))), finding.line);
    return finding.caller.empty() || finding.function == "main" ? text
                                                                : text + ", called from " + short_name(finding.caller);
}

std::string rank_names(const model::Profile& profile, const std::vector<std::size_t>& indices) {
    constexpr std::size_t most_named = 5;
    std::string text = indices.size() == 1 ? "Rank " : "Ranks ";
    const std::size_t named = std::min(indices.size(), most_named);
    for (std::size_t i = 0; i < named; ++i) {
        if (i > 0) text += i + 1 == indices.size() ? " and " : ", ";
        text += std::to_string(profile.ranks[indices[i]].rank);
    }
    if (named < indices.size()) text += fmt::format(" and {} more", indices.size() - named);
    const std::string& host = profile.ranks[indices.front()].host;
    const bool one_host = std::ranges::all_of(indices, [&](auto index) { return profile.ranks[index].host == host; });
    return one_host && profile.spans_hosts() ? text + " on " + printable(host) : text;
}

std::string gain_sentence(const model::Profile& profile, const Finding& finding, std::string_view fix) {
    if (!finding.gain) return "";
    const auto [saves_s, error_s] = *finding.gain;
    if (saves_s <= error_s)
        return fmt::format(" {} would save nothing that can be told from zero, since other work takes as long.", fix);
    return fmt::format(" {} would save {} (+-{}) of {}.", fix, format_seconds(saves_s), format_seconds(error_s),
                       format_seconds(profile.elapsed_s()));
}

std::string_view evidence_table(const Finding& finding) {
    return finding.form == Finding::Form::serial_code ? "openmp_serial"
                                                      : kind_words[static_cast<std::size_t>(finding.kind)].table;
}

std::string finding_title(const Finding& finding) {
    std::string title(kind_words[static_cast<std::size_t>(finding.kind)].title);
    if (finding.gain) return fmt::format("{}: {} to save", title, format_seconds(finding.gain->saves_s));
    if (finding.late_s > 0 && finding.is_within_ranks() && finding.kind != FindingKind::memory_growth)
        return fmt::format("{}: {} of a rank's time", title, format_seconds(finding.late_s));
    return finding.cost_s > 0 && !finding.is_within_ranks()
               ? fmt::format("{}: {} lost over all ranks", title, format_seconds(finding.cost_s))
               : title;
}

std::string finding_text(const model::Profile& profile, const analysis::Summary& summary, const Finding& finding) {
    if (finding.is_within_ranks() || !summary.lateness) return rank_finding_text(profile, summary, finding);
    const analysis::Lateness& lateness = *summary.lateness;
    const auto ranks = static_cast<double>(profile.ranks.size());
    switch (finding.kind) {
        case FindingKind::imbalance: return imbalance_text(profile, lateness, finding);
        case FindingKind::serial:
            return fmt::format("Ranks work one after another: {}. Each spent {} there on average.{}",
                               blame_clause(profile, lateness, finding, "another was"), format_seconds(finding.mean_s),
                               gain_sentence(profile, finding, "Doing it side by side"));
        case FindingKind::latency:
            return fmt::format(
                "Latency takes {} of each rank's time, in {:.0f} small calls of {} each, most of all {}.{}",
                format_seconds(finding.cost_s / ranks), finding.calls,
                format_seconds(finding.cost_s / ranks / finding.calls), call_in_function(finding),
                gain_sentence(profile, finding, "Doing without them"));
        case FindingKind::late_progress:
            return fmt::format(
                "{} makes no progress while {} outside MPI, though the operation is posted: {}.{}",
                printable(finding.call),
                model::describe_ranks(world_ranks(profile, finding.ranks)) +
                    (finding.ranks.size() == 1 ? " is" : " are"),
                blame_clause(profile, lateness, finding, finding.ranks.size() == 1 ? "it was" : "they were"),
                gain_sentence(profile, finding, "Steady progress"));
        case FindingKind::matching: return matching_text(profile, finding);
        case FindingKind::slow_transport:
            return fmt::format(
                "MPI uses TCP {}. Its sends and receives take {} of each rank's time, most of all in {}.{}",
                finding.faster_network.empty()
                    ? "between ranks of one host"
                    : "though the nodes have the faster network " + printable(finding.faster_network),
                format_seconds(finding.cost_s / ranks), call_in_function(finding),
                gain_sentence(profile, finding, "A transport that took no time"));
        case FindingKind::rank_died: return summary.hang ? death_verdict(profile, *summary.hang) : "";
        default: return "";
    }
}

std::string finding_remedy(const Finding& finding) {
    const std::string function = finding.function.empty() ? "the program" : short_name(finding.function);
    switch (finding.kind) {
        case FindingKind::imbalance:
            if (!finding.call.empty()) {
                return fmt::format(
                    "Spread the GPU's work evenly over the ranks: the kernels and copies that are launched before {} "
                    "in {}. Check too that ranks do not share a GPU.",
                    printable(finding.call), function);
            }
            return fmt::format("Spread the work of {} evenly over the ranks, or make it faster on the late ones.",
                               function);
        case FindingKind::serial:
            return fmt::format(
                "Post the sends before {}, or pass its data on in smaller pieces, so that ranks overlap.", function);
        case FindingKind::latency:
            return "Put several values into one message or collective, or overlap the calls with work.";
        case FindingKind::late_progress:
            return fmt::format(
                "Complete the operation before {}, call MPI_Test or MPI_Iprobe within it, or turn on your "
                "MPI's asynchronous progress.",
                function);
        case FindingKind::matching:
            return "Receive messages in the order in which they are sent, or send fewer and larger ones. "
                   "`mpisample-report messages` shows who fills the queue.";
        case FindingKind::slow_transport:
            return "Look for a setting that forces TCP, such as OMPI_MCA_btl, UCX_TLS, FI_PROVIDER or I_MPI_FABRICS, "
                   "and check that this MPI was built for the machine.";
        case FindingKind::rank_died: return "Read that rank's error output, or run it under a debugger.";
        default: return rank_finding_remedy(finding);
    }
}

std::string phase_sentence(const model::Profile& profile, std::span<const analysis::Phase> phases) {
    constexpr std::size_t most_told = 4;
    if (phases.size() < 2) return "";
    std::string text = fmt::format("The stragglers change in {} phases:", phases.size());
    for (const analysis::Phase& phase : phases.first(std::min(phases.size(), most_told))) {
        text += fmt::format(" {} until {:.1f} s,",
                            phase.stragglers.empty()
                                ? "none"
                                : cut_short(model::describe_ranks(world_ranks(profile, phase.stragglers)), 32),
                            static_cast<double>(phase.time.to_ns) * 1e-9);
    }
    if (phases.size() > most_told) text += " and so on,";
    text.back() = '.';
    return text;
}

bool has_load_hidden_answer(const analysis::Summary& summary) {
    if (!summary.findings) return false;
    const bool names_no_delay =
        summary.lateness && std::ranges::all_of(summary.findings->list, &Finding::is_within_ranks);
    return summary.findings->is_hidden_by_load ||
           (names_no_delay && preempted_share(summary.ranks) >= analysis::notable_share);
}

void add_findings_json(const model::Profile& profile, const analysis::Summary& summary, Json& json) {
    json["findings"] = summary.findings ? Json::array() : Json();
    json["phases"] = summary.lateness ? Json::array() : Json();
    json["load_hid_answer"] = has_load_hidden_answer(summary);
    if (!summary.findings) return;
    for (const Finding& finding : summary.findings->list) {
        json["findings"].push_back({{"kind", Finding::kind_names[static_cast<std::size_t>(finding.kind)]},
                                    {"saves_s", finding.gain ? Json(finding.gain->saves_s) : Json()},
                                    {"error_s", finding.gain ? Json(finding.gain->error_s) : Json()},
                                    {"cost_s", finding.cost_s},
                                    {"function", finding.function.empty() ? Json() : Json(finding.function)},
                                    {"caller", finding.caller.empty() ? Json() : Json(finding.caller)},
                                    {"file", finding.file.empty() ? Json() : Json(finding.file)},
                                    {"line", finding.file.empty() ? Json() : Json(finding.line)},
                                    {"ranks", world_ranks(profile, finding.ranks)},
                                    {"text", finding_text(profile, summary, finding)},
                                    {"remedy", finding_remedy(finding)}});
    }
    for (const auto& [time, stragglers] : summary.findings->phases) {
        json["phases"].push_back({{"from_s", static_cast<double>(time.from_ns) * 1e-9},
                                  {"to_s", static_cast<double>(time.to_ns) * 1e-9},
                                  {"stragglers", world_ranks(profile, stragglers)}});
    }
}

}  // namespace mpisample::output
