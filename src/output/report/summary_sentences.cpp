#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "base/unicode.hpp"
#include "output/folded.hpp"
#include "output/report/reports.hpp"
#include "output/report/sampling_rates.hpp"
#include "output/report/summary_parts.hpp"
#include "symbols/spelling.hpp"

namespace mpisample::output {
namespace {

using analysis::notable_share;

/// Empty if no rank failed. The one that ended first is the likeliest to have taken the others with it.
std::string failure_sentence(const model::Profile& profile) {
    const std::optional<std::size_t> first = profile.first_failure();
    if (!first) return "";
    const auto failed = std::ranges::count_if(profile.ranks, &model::Rank::has_failed);
    const format::Ending how = profile.ranks[*first].ending.value_or(format::Ending());
    return fmt::format("Rank {} ended with {} {}{}.", profile.ranks[*first].rank,
                       how.signal != 0 ? "signal" : "exit status", how.signal != 0 ? how.signal : how.exit_code,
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
    if (name.size() <= longest_whole_name) return name;
    const std::string shorter = symbols::without_template_arguments(name);
    return shorter.size() <= longest_whole_name ? shorter : symbols::without_parameters(shorter);
}

std::string short_name(const std::string& name) {
    return cut_short(printable(abbreviated(name)), 100);
}

analysis::StateWeights working_totals(const analysis::Summary& summary) {
    analysis::StateWeights totals = summary.state_totals();
    auto& other = totals.of(analysis::State::mpi_other);
    other -= std::min(other, summary.total_of(&analysis::RankTimes::start_and_end));
    return totals;
}

std::string command_of(const model::Profile& profile) {
    std::string command;
    for (const std::string& word : profile.run.header.command) command += (command.empty() ? "" : " ") + word;
    return cut_short(printable(command), 200);
}

std::string run_facts(const model::Profile& profile) {
    const format::Header& header = profile.run.header;
    std::set<std::string_view> hosts;
    for (const model::Rank& rank : profile.ranks) hosts.insert(rank.host);
    const std::string ranks = profile.run.run_count > 1 ? fmt::format("{} runs with {} in all", profile.run.run_count,
                                                                      base::counted(profile.ranks.size(), "rank"))
                              : header.world_size > profile.ranks.size()
                                  ? fmt::format("{} of {} ranks", profile.ranks.size(), header.world_size)
                                  : base::counted(profile.ranks.size(), "rank");
    return fmt::format("{} on {}, {}, sampled {}", ranks, base::counted(hosts.size(), "host"),
                       format_seconds(profile.elapsed_s()), describe_sampling(profile));
}

std::string sample_facts(const model::Profile& profile) {
    const model::Quality& quality = profile.quality;
    const auto part = [&](std::uint64_t count, std::string_view what) {
        const std::string share =
            count == 0 ? "" : " (" + format_share(std::max(0.001, share_of(count, quality.total))) + ')';
        return fmt::format("{} {}{}", count, what, share);
    };
    return fmt::format("{}, {}, {}", base::counted(quality.total, "sample"), part(quality.lost, "lost"),
                       part(quality.truncated, "truncated"));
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
    const auto mpi_threads =
        std::ranges::count_if(summary.ranks, [](const auto& rank) { return rank.mpi_thread.has_value(); });
    std::vector<std::string> texts;
    if (const double share = preempted_share(summary.ranks); share >= notable_share) {
        texts.push_back(
            fmt::format("Ranks lacked a CPU for {} of the time, which may hide short waits, and blurs what a fix "
                        "would save. Check for other load, and the binding to cores.",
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
    if (const std::uint64_t waiting = summary.total_of(&analysis::RankTimes::gpu_wait_of_others);
        share_of(std::min(waiting, totals.of(analysis::State::blocked)), totals.total()) >= notable_share) {
        texts.push_back(
            fmt::format("Other threads wait {} for a GPU, which may be what the main threads sleep for. "
                        "`mpisample-collapse --time wall --threads all` shows where.",
                        format_seconds(profile.amount(waiting))));
    }
    if (mpi_threads > 0) {
        texts.push_back(
            fmt::format("In {} the main thread only sleeps, so the thread that calls MPI stands for the rank.",
                        base::counted(mpi_threads, "rank")));
    }
    if (const auto unfinished = std::ranges::count_if(profile.ranks, [](const auto& rank) { return !rank.ending; })) {
        texts.push_back(fmt::format("The recording of {} is incomplete: still running, or killed.",
                                    base::counted(unfinished, "rank")));
    }
    const bool is_death_told = summary.hang && summary.hang->died;
    if (std::string text = failure_sentence(profile); !text.empty() && !is_death_told) texts.push_back(std::move(text));
    if (profile.quality.unreadable > 0) {
        texts.push_back(base::counted(profile.quality.unreadable, "sample") + " in damaged files could not be read.");
    }
    return texts;
}

}  // namespace mpisample::output
