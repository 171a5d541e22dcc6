#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/unicode.hpp"
#include "output/folded.hpp"
#include "output/report/openmp_parts.hpp"
#include "output/report/reports.hpp"
#include "output/report/sampling_rates.hpp"
#include "output/report/summary_parts.hpp"
#include "symbols/spelling.hpp"

namespace mpisample::output {
namespace {

/// A smaller share of the time is not worth a sentence.
constexpr double notable_share = 0.05;
constexpr std::size_t most_named_stragglers = 5;

std::string counted(std::size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string culprit_phrase(const analysis::BlamedCode& code) {
    const std::string caller =
        code.caller.empty() ? "" : ", called from " + cut_short(printable(abbreviated(code.caller)), 100);
    return (code.blocked ? "blocked in " : "running ") + cut_short(printable(abbreviated(code.function)), 100) + caller;
}

/// "Ranks 3, 7 and 9", with their host if they share one and others run elsewhere.
std::string straggler_names(const model::Profile& profile, const std::vector<std::size_t>& stragglers) {
    std::string text = stragglers.size() == 1 ? "Rank " : "Ranks ";
    const std::size_t named = std::min(stragglers.size(), most_named_stragglers);
    for (std::size_t i = 0; i < named; ++i) {
        if (i > 0) text += i + 1 == stragglers.size() ? " and " : ", ";
        text += std::to_string(profile.ranks[stragglers[i]].rank);
    }
    if (named < stragglers.size()) text += fmt::format(" and {} more", stragglers.size() - named);
    const std::string& host = profile.ranks[stragglers.front()].host;
    const bool one_host =
        std::ranges::all_of(stragglers, [&](auto index) { return profile.ranks[index].host == host; });
    const bool others = std::ranges::any_of(profile.ranks, [&](const auto& rank) { return rank.host != host; });
    return one_host && others ? text + " on " + printable(host) : text;
}

std::string straggler_verdict(const model::Profile& profile, const analysis::Lateness& lateness, bool knows_cause) {
    const Measure measure(profile.run.header);
    const bool one = lateness.stragglers.size() == 1;
    const std::string blamed = measure.text(measure(lateness.blamed));
    const std::string start =
        knows_cause ? fmt::format("{} of waiting has a known cause, and {} caused", blamed, one ? "it" : "they")
                    : fmt::format("ranks waited {} while another worked,", blamed);
    return fmt::format("{} {}: {} {} of it while {} {}.", straggler_names(profile, lateness.stragglers),
                       one ? "is a straggler" : "are stragglers", start,
                       format_share(share_of(lateness.culprit.weight, lateness.blamed)), one ? "it was" : "they were",
                       culprit_phrase(lateness.culprit));
}

/// MPI's start and end would outweigh all else in a short run.
analysis::StateWeights working_totals(const analysis::Summary& summary) {
    analysis::StateWeights totals = summary.state_totals();
    auto& other = totals.of(analysis::State::mpi_other);
    other -= std::min(other, summary.total_of(&analysis::RankTimes::start_and_end));
    return totals;
}

double preempted_share(const analysis::Summary& summary) {
    return share_of(summary.total_of(&analysis::RankTimes::preempted), summary.state_totals().total());
}

std::string split_verdict(const model::Profile& profile, const analysis::Summary& summary) {
    const analysis::StateWeights totals = working_totals(summary);
    if (totals.total() == 0) return "No main thread has samples outside MPI's start and end.";
    const auto largest = std::ranges::max_element(totals);
    return fmt::format("{} largest part of the {} is \"{}\", at {}.",
                       totals == summary.state_totals() ? "The" : "Apart from MPI's start and end, the",
                       printable(Measure(profile.run.header).noun()),
                       analysis::state_names[largest - totals.begin()].label,
                       format_share(share_of(*largest, totals.total())));
}

/// Why ranks wait where none of them is always late. Empty if they hardly do.
std::string waiting_verdict(const model::Profile& profile, const analysis::Summary& summary,
                            const analysis::Lateness& lateness, const analysis::Blame& blame) {
    const analysis::StateWeights totals = working_totals(summary);
    const double share = share_of(totals.of(analysis::State::mpi_wait), totals.total());
    if (share < 2 * notable_share) return "";
    const std::string start = fmt::format(" Ranks wait for {} of the time, ", format_share(share));
    if (blame.for_any_source() > std::max(lateness.blamed, lateness.unexplained))
        return start + "mostly for any source, as a master does whose workers are all busy.";
    if (lateness.unexplained < lateness.blamed && lateness.culprit.weight > 0) {
        const Measure measure(profile.run.header);
        return fmt::format(
            fmt::runtime(blame.follows_partners() ? "{}and {} of that has a known cause: {} of it is others {}."
                                                  : "{}and for {} while another works: {} of it while others are {}."),
            start, measure.text(measure(lateness.blamed)),
            format_share(share_of(lateness.culprit.weight, lateness.blamed)), culprit_phrase(lateness.culprit));
    }
    return start + "mostly all at once: " +
           (preempted_share(summary) >= notable_share
                ? "probably for ranks that have no CPU."
                : "for messages in flight, for ranks that are not shown, or in a deadlock.");
}

/// Empty if no rank failed. The one that ended first is the likeliest to have taken the others with it.
std::string failure_sentence(const model::Profile& profile) {
    std::size_t failed = 0;
    const model::Rank* first = nullptr;
    format::Ending how;
    for (const model::Rank& rank : profile.ranks) {
        if (!rank.ending || (rank.ending->exit_code <= 0 && rank.ending->signal == 0)) continue;
        ++failed;
        if (first != nullptr && first->end_ns <= rank.end_ns) continue;
        first = &rank;
        how = *rank.ending;
    }
    if (first == nullptr) return "";
    return fmt::format("Rank {} ended with {} {}{}.", first->rank, how.signal != 0 ? "signal" : "exit status",
                       how.signal != 0 ? how.signal : how.exit_code,
                       failed > 1 ? fmt::format(", the first of {} that failed", failed) : "");
}

}  // namespace

std::string cut_short(std::string text, std::size_t longest) {
    if (text.size() <= longest) return text;
    text.resize(base::first_bytes(text, longest).size());
    return text + "...";
}

std::string abbreviated(const std::string& name) {
    constexpr std::size_t longest_whole_name = 60;
    return name.size() <= longest_whole_name ? name : symbols::without_template_arguments(name);
}

std::string command_of(const model::Profile& profile) {
    std::string command;
    for (const std::string& word : profile.run.header.command) command += (command.empty() ? "" : " ") + word;
    return cut_short(printable(command), 200);
}

double longest_elapsed_s(const model::Profile& profile) {
    std::int64_t longest_ns = 0;
    for (const model::Rank& rank : profile.ranks) longest_ns = std::max(longest_ns, rank.elapsed_ns);
    return static_cast<double>(longest_ns) * 1e-9;
}

std::string run_facts(const model::Profile& profile) {
    const format::Header& header = profile.run.header;
    std::set<std::string_view> hosts;
    for (const model::Rank& rank : profile.ranks) hosts.insert(rank.host);
    const std::string ranks = profile.run.run_count > 1 ? fmt::format("{} runs with {} in all", profile.run.run_count,
                                                                      counted(profile.ranks.size(), "rank"))
                              : header.world_size > profile.ranks.size()
                                  ? fmt::format("{} of {} ranks", profile.ranks.size(), header.world_size)
                                  : counted(profile.ranks.size(), "rank");
    return fmt::format("{} on {}, {}, sampled {}", ranks, counted(hosts.size(), "host"),
                       format_seconds(longest_elapsed_s(profile)), describe_sampling(profile));
}

std::string sample_facts(const model::Profile& profile) {
    const model::Quality& quality = profile.quality;
    const auto part = [&](std::uint64_t count, std::string_view what) {
        const std::string share =
            count == 0 ? "" : " (" + format_share(std::max(0.001, share_of(count, quality.total))) + ')';
        return fmt::format("{} {}{}", count, what, share);
    };
    return fmt::format("{}, {}, {}", counted(quality.total, "sample"), part(quality.lost, "lost"),
                       part(quality.truncated, "truncated"));
}

std::string verdict(const model::Profile& profile, const analysis::Summary& summary) {
    if (summary.hang && summary.hang->hung)
        return hang_verdict(profile, *summary.hang) + " `mpisample-report hang` shows all ranks.";
    if (!summary.lateness || !summary.blame)
        return split_verdict(profile, summary) + openmp_verdict(profile, summary.openmp);
    const analysis::Lateness& lateness = *summary.lateness;
    const bool knows_cause = summary.blame->follows_partners();
    if (!lateness.stragglers.empty()) return straggler_verdict(profile, lateness, knows_cause);
    const analysis::StateWeights totals = summary.state_totals();
    const bool sees_most = totals.of(analysis::State::unknown) < totals.total() / 2;
    return (sees_most && (knows_cause || profile.ranks.size() == 2) ? "No straggler. "
                                                                    : "No straggler can be named. ") +
           split_verdict(profile, summary) + waiting_verdict(profile, summary, lateness, *summary.blame) +
           openmp_verdict(profile, summary.openmp);
}

std::vector<std::string> limits_of_blame(const model::Profile& profile, const analysis::Blame& blame) {
    std::vector<std::string> texts;
    if (const double share = blame.share_without_partners(); share >= notable_share) {
        texts.push_back(
            fmt::format("For {} of the waiting the partners are not known, so blame shows only what ran meanwhile.{}",
                        format_share(share),
                        profile.ranks.size() > 2 ? " If ranks work in separate groups, choose one with --ranks." : ""));
    }
    if (profile.spans_hosts()) {
        texts.emplace_back(
            "Blame compares hosts by their own clocks, and mixes up phases that are shorter than the skew.");
    }
    return texts;
}

std::vector<std::string> caveats(const model::Profile& profile, const analysis::Summary& summary) {
    const analysis::StateWeights totals = summary.state_totals();
    const auto stand_ins =
        std::ranges::count_if(summary.ranks, [](const auto& rank) { return rank.stand_in.has_value(); });
    std::vector<std::string> texts;
    if (const double share = preempted_share(summary); share >= notable_share) {
        texts.push_back(fmt::format(
            "Ranks lacked a CPU for {} of the time, which counts as what they were last seen doing and may hide "
            "short waits. Check for other load, and the binding to cores.",
            format_share(share)));
    }
    if (const double share = share_of(totals.of(analysis::State::unknown), totals.total()); share >= notable_share) {
        texts.push_back(
            fmt::format("{} was lost or has no stack, and may belong to any state.{}", format_share(share),
                        profile.run.header.engine == "ring" ? " --engine agent sees who makes system calls." : ""));
    }
    if (const auto timers = describe_timers(profile)) {
        texts.push_back(
            fmt::format("Samples were taken {}. Those keep to the kernel's ticks, so a loop that is paced by the clock "
                        "can be misjudged.",
                        *timers));
    }
    if (summary.blame) std::ranges::copy(limits_of_blame(profile, *summary.blame), std::back_inserter(texts));
    if (stand_ins > 0) {
        texts.push_back(
            fmt::format("In {} the main thread only sleeps, so the thread that calls MPI stands for the rank.",
                        counted(stand_ins, "rank")));
    }
    if (const auto unfinished = std::ranges::count_if(profile.ranks, [](const auto& rank) { return !rank.ending; })) {
        texts.push_back(
            fmt::format("The recording of {} is incomplete: still running, or killed.", counted(unfinished, "rank")));
    }
    if (std::string text = failure_sentence(profile); !text.empty()) texts.push_back(std::move(text));
    if (profile.quality.unreadable > 0) {
        texts.push_back(counted(profile.quality.unreadable, "sample") + " in damaged files could not be read.");
    }
    return texts;
}

}  // namespace mpisample::output
