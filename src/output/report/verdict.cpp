#include "output/report/verdict.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "output/folded.hpp"
#include "output/report/finding_texts.hpp"
#include "output/report/reports.hpp"
#include "output/report/summary_parts.hpp"
#include "runtimes/libraries.hpp"

namespace mpisample::output {
namespace {

using analysis::notable_share;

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
    const std::string start = fmt::format("Ranks wait for {} of the time, ", format_share(share));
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
    double share = 0;
    for (std::size_t index = 0; index < summary.ranks.size(); ++index) {
        const analysis::RankTimes& times = summary.ranks[index];
        const double in_team = summary.openmp.ranks.empty() ? 0 : summary.openmp.ranks[index].preempted;
        share = std::max(
            share, share_of(std::max(times.preempted, static_cast<std::uint64_t>(in_team)), times.states.total()));
    }
    return fmt::format("Load hid {}: a thread lacked a CPU for {} of its time, which is enough to explain the delays.",
                       summary.findings && summary.findings->list.empty() ? "the answer" : "a part of the answer",
                       format_share(std::min(1.0, share)));
}

std::string way_to_names(bool is_of_distribution) {
    return is_of_distribution
               ? "For the names, install its debug package (-dbgsym or -debuginfo), or set DEBUGINFOD_URLS to your "
                 "distribution's server."
               : "For the names, build it with -g and do not strip it, or give --debug-dir its debug file.";
}

/// Says how to get names, if nameless code of one module takes much of the time or is the place of a finding.
std::string nameless_code_note(const model::Profile& profile, const analysis::Costs& costs,
                               std::span<const analysis::Finding> findings) {
    const auto library = std::ranges::max_element(costs.libraries, {}, &analysis::LibraryCost::unnamed);
    const std::uint64_t unnamed = library == costs.libraries.end() ? 0 : library->unnamed;
    const double share = share_of(unnamed, profile.quality.total);
    if (share >= 2 * notable_share && static_cast<double>(unnamed) >= analysis::notable_periods) {
        const std::string caller = short_name(library->named_caller);
        return fmt::format("{} of the samples are in code without names in {}{}. {}", format_share(share),
                           cut_short(printable(library->name), 100),
                           caller.empty() ? "" : ", most often under " + caller,
                           way_to_names(library->is_of_distribution));
    }
    for (const analysis::Finding& finding : findings) {
        const auto frame = std::ranges::find(profile.frames, finding.function, &model::Frame::name);
        if (frame == profile.frames.end() || frame->name_kind != symbols::NameKind::address) continue;
        return fmt::format("The functions of {} have no names. {}",
                           cut_short(printable(base::base_name(frame->module)), 100),
                           way_to_names(runtimes::is_of_distribution(frame->module)));
    }
    return "";
}

std::string memory_note(const model::Profile& profile, const analysis::Costs& costs) {
    const analysis::MemoryFindings& memory = costs.memory;
    if (!memory.stands_out) return "";
    const std::uint64_t peak = costs.ranks[memory.largest].memory.value_or(analysis::RankMemory()).peak;
    return fmt::format("Rank {} stands out in memory: its peak is {}, against a median of {}.",
                       profile.ranks[memory.largest].rank, format_bytes(static_cast<double>(peak)),
                       format_bytes(static_cast<double>(memory.median_peak)));
}

/// For a run without a finding. It is called healthy only if nothing could hide one, and ranks hardly wait or sleep.
std::string healthy_line(const model::Profile& profile, const analysis::Summary& summary, bool is_quiet) {
    const analysis::StateWeights totals = summary.state_totals();
    const bool sees_most = totals.of(analysis::State::unknown) < totals.total() / 2 &&
                           preempted_share(summary.ranks) < notable_share && !has_load_hidden_answer(summary);
    is_quiet = is_quiet && share_of(totals.of(analysis::State::blocked), totals.total()) < 4 * notable_share;
    const std::string_view ending =
        sees_most && is_quiet && std::ranges::all_of(profile.ranks, analysis::has_ended_well)
            ? ": the job looks healthy."
            : ".";
    if (!summary.blame) {
        return profile.ranks.size() == 1 ? fmt::format("No finding{}", ending)
                                         : "No finding within the ranks. They were not compared.";
    }
    const analysis::Blame& blame = *summary.blame;
    const bool knows_waits = blame.knows_causes
                                 ? blame.unexplained < notable_share * static_cast<double>(totals.total())
                                 : profile.ranks.size() == 2;
    return sees_most && knows_waits ? fmt::format("No straggler. No other finding{}", ending)
                                    : "No straggler can be named. There is no other finding.";
}

}  // namespace

Verdict::Verdict(const model::Profile& profile, const analysis::Summary& summary) {
    constexpr std::size_t most_told = 3;
    std::vector<std::string> parts;
    if (profile.run.run_count > 1) {
        whole = headline = fmt::format(
            "These are {} different runs, added up and not judged as one job. Compare them with `mpisample-report "
            "scaling` or `diff`.",
            profile.run.run_count);
        return;
    }
    if (summary.hang && summary.hang->hung && !summary.hang->died) {
        parts = {headline = hang_verdict(profile, *summary.hang) + " `mpisample-report hang` shows all ranks."};
    } else if (!summary.findings) {
        parts = {headline = split_verdict(profile, summary)};
    } else {
        findings = summary.findings->list;
        const bool names_no_delay = std::ranges::all_of(findings, &analysis::Finding::is_within_ranks);
        const std::string waiting = names_no_delay && summary.lateness && summary.blame
                                        ? waiting_verdict(summary, *summary.lateness, *summary.blame)
                                        : "";
        notes = {phase_sentence(profile, summary.findings->phases), load_verdict(summary), waiting};
        if (findings.empty())
            parts = {headline = healthy_line(profile, summary, waiting.empty()), split_verdict(profile, summary)};
        for (const analysis::Finding& finding : findings.first(std::min(most_told, findings.size())))
            parts.push_back(finding_text(profile, summary, finding));
        if (findings.size() > most_told)
            parts.push_back(fmt::format("`findings` has {} more.", findings.size() - most_told));
    }
    notes.insert(notes.end(),
                 {nameless_code_note(profile, summary.costs, findings), memory_note(profile, summary.costs)});
    std::erase(notes, "");
    parts.insert(parts.end(), notes.begin(), notes.end());
    whole = fmt::format("{}", fmt::join(parts, " "));
}

}  // namespace mpisample::output
