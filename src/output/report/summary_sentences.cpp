#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/unicode.hpp"
#include "output/folded.hpp"
#include "output/report/finding_texts.hpp"
#include "output/report/openmp_parts.hpp"
#include "output/report/reports.hpp"
#include "output/report/sampling_rates.hpp"
#include "output/report/summary_parts.hpp"
#include "symbols/spelling.hpp"

namespace mpisample::output {
namespace {

using analysis::notable_share;

std::string counted(std::size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// MPI's start and end would outweigh all else in a short run.
analysis::StateWeights working_totals(const analysis::Summary& summary) {
    analysis::StateWeights totals = summary.state_totals();
    auto& other = totals.of(analysis::State::mpi_other);
    other -= std::min(other, summary.total_of(&analysis::RankTimes::start_and_end));
    return totals;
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
std::string waiting_verdict(const analysis::Summary& summary, const analysis::Lateness& lateness,
                            const analysis::Blame& blame) {
    const analysis::StateWeights totals = working_totals(summary);
    const double share = share_of(totals.of(analysis::State::mpi_wait), totals.total());
    if (share < 2 * notable_share) return "";
    const std::string start = fmt::format(" Ranks wait for {} of the time, ", format_share(share));
    const auto blamed = static_cast<double>(lateness.blamed);
    if (blame.for_any_source > std::max(blamed, blame.unexplained))
        return start + "mostly for any source, while most of the possible senders are busy.";
    if (blame.unexplained >= blamed || lateness.code.empty())
        return start +
               (blame.knows_causes ? "mostly for calls that are not recorded or not chosen." : "mostly all at once.");
    const analysis::BlamedCode& code = lateness.code.front();
    return fmt::format("{}most of all while another is {} {}.", start, code.blocked ? "blocked in" : "running",
                       short_name(code.function));
}

std::string load_verdict(const analysis::Summary& summary) {
    if (!has_load_hidden_answer(summary)) return "";
    const auto most = std::ranges::max_element(summary.ranks, {}, &analysis::RankTimes::preempted);
    return fmt::format(
        " Load hid {}: a rank lacked a CPU for {} of its time, which is enough to explain the delays.",
        summary.lateness && summary.lateness->findings.list.empty() ? "the answer" : "a part of the answer",
        format_share(share_of(most->preempted, most->states.total())));
}

std::string findings_verdict(const model::Profile& profile, const analysis::Summary& summary,
                             const analysis::Findings& findings) {
    constexpr std::size_t most_told = 3;
    std::string text;
    for (const analysis::Finding& finding : std::span(findings.list).first(std::min(most_told, findings.list.size())))
        text += (text.empty() ? "" : " ") + finding_text(profile, summary, finding);
    if (findings.list.size() > most_told)
        text += fmt::format(" --json has {}.", counted(findings.list.size() - most_told, "smaller finding"));
    return text + phase_sentence(profile, findings.phases);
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

std::string short_name(const std::string& name) {
    return cut_short(printable(abbreviated(name)), 100);
}

double preempted_share(const analysis::Summary& summary) {
    return share_of(summary.total_of(&analysis::RankTimes::preempted), summary.state_totals().total());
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
    if (summary.hang && summary.hang->hung && !summary.hang->died)
        return hang_verdict(profile, *summary.hang) + " `mpisample-report hang` shows all ranks.";
    if (!summary.lateness || !summary.blame)
        return split_verdict(profile, summary) + openmp_verdict(profile, summary.openmp);
    const analysis::Lateness& lateness = *summary.lateness;
    if (!lateness.findings.list.empty())
        return findings_verdict(profile, summary, lateness.findings) + load_verdict(summary);
    const analysis::Blame& blame = *summary.blame;
    const analysis::StateWeights totals = summary.state_totals();
    const bool sees_most =
        totals.of(analysis::State::unknown) < totals.total() / 2 &&
        (!blame.knows_causes || blame.unexplained < notable_share * static_cast<double>(totals.total()));
    const bool is_sure =
        sees_most && (blame.knows_causes || profile.ranks.size() == 2) && !has_load_hidden_answer(summary);
    return (is_sure ? "No straggler." : "No straggler can be named.") + load_verdict(summary) + ' ' +
           split_verdict(profile, summary) + waiting_verdict(summary, lateness, blame) +
           openmp_verdict(profile, summary.openmp);
}

std::vector<std::string> limits_of_blame(const model::Profile& profile, const analysis::Blame& blame) {
    if (blame.knows_causes || blame.waiting < 1) return {};
    std::vector<std::string> texts{fmt::format(
        "No MPI calls are recorded, so the partners are not known, and blame shows only what ran meanwhile.{}",
        profile.ranks.size() > 2 ? " If ranks work in separate groups, choose one with --ranks." : "")};
    if (profile.spans_hosts())
        texts.emplace_back(
            "It compares hosts by their own clocks, and mixes up phases that are shorter than the skew.");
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
    if (summary.blame && summary.blame->knows_causes && !(summary.hang && summary.hang->hung) &&
        !(summary.hang && summary.hang->died) &&
        summary.blame->unexplained >= notable_share * static_cast<double>(totals.total())) {
        texts.push_back(fmt::format(
            "{} of waiting is blamed on nobody, since the calls that it was for are not recorded or not chosen.",
            format_seconds(summary.blame->unexplained * profile.amount(1))));
    }
    if (stand_ins > 0) {
        texts.push_back(
            fmt::format("In {} the main thread only sleeps, so the thread that calls MPI stands for the rank.",
                        counted(stand_ins, "rank")));
    }
    if (const auto unfinished = std::ranges::count_if(profile.ranks, [](const auto& rank) { return !rank.ending; })) {
        texts.push_back(
            fmt::format("The recording of {} is incomplete: still running, or killed.", counted(unfinished, "rank")));
    }
    const bool is_death_told = summary.hang && summary.hang->died;
    if (std::string text = failure_sentence(profile); !text.empty() && !is_death_told) texts.push_back(std::move(text));
    if (profile.quality.unreadable > 0) {
        texts.push_back(counted(profile.quality.unreadable, "sample") + " in damaged files could not be read.");
    }
    return texts;
}

}  // namespace mpisample::output
