#include "diagnostics.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <set>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "output/folded.hpp"
#include "output/report/reports.hpp"
#include "output/report/sampling_rates.hpp"

namespace mpisample::collapse {
namespace {

/// A percentage. A part that is not zero is never shown as 0.0%.
std::string share(std::uint64_t part, std::uint64_t whole) {
    const double percent = whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole);
    return fmt::format("{:.1f}%", part == 0 ? 0 : std::max(percent, 0.1));
}

std::string local_time(std::int64_t unix_ns) {
    const std::time_t seconds = unix_ns / base::ns_per_second;
    std::tm parts{};
    std::array<char, 32> text{};
    if (localtime_r(&seconds, &parts) != nullptr) std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S", &parts);
    return text.data();
}

}  // namespace

void tell_outside_mpi(std::uint64_t outside, std::uint64_t total) {
    base::tell(fmt::format("--view mpi leaves out the {} of the samples that are outside MPI", share(outside, total)));
}

void tell_if_much_blocked(const model::Profile& profile) {
    if (profile.selection.time == model::TimeKind::wall || profile.selection.shard.index != 0) return;
    std::uint64_t blocked = 0, all = 0;
    for (const model::Count& count : profile.counts) {
        if (!count.main_thread || !count.principal) continue;
        all += count.weight;
        if (count.kind == model::SampleKind::blocked) blocked += count.weight;
    }
    if (blocked <= all / 10) return;
    base::tell(
        fmt::format("main threads were blocked for {} of the run, which these stacks leave out. Add --time wall "
                    "to see where.",
                    share(blocked, all)));
}

void tell_limits_of_blame(const model::Profile& profile, const analysis::Blame& blame) {
    for (const std::string& limit : output::limits_of_blame(profile, blame)) base::tell(limit);
}

void tell_closing_line(const model::Profile& profile) {
    std::set<std::uint32_t> ranks;
    for (const model::Rank& rank : profile.ranks) ranks.insert(rank.rank);
    const auto& [total, truncated, lost, unreadable] = profile.quality;
    const bool counts_events = !profile.run.header.event_is_time && profile.run.header.period == 1;
    const auto timers = output::describe_timers(profile);
    const auto [index, shards] = profile.selection.shard;
    base::tell(fmt::format(
        "{}{}, {}, {} truncated, {} lost{}", shards == 1 ? "" : fmt::format("shard {}/{}: ", index, shards),
        base::counted(ranks.size(), "rank"), base::counted(total, counts_events ? "event" : "sample"),
        share(truncated, total), share(lost + unreadable, total + unreadable), timers ? ", sampled " + *timers : ""));
}

std::string explain_no_stacks(const model::Profile& profile, const Options& options) {
    const model::Selection& selection = profile.selection;
    if (profile.quality.total != 0 && options.blame)
        return "nothing to blame: no rank waited in MPI while another worked.";
    if (profile.quality.total != 0 && options.critical_path)
        return "no sample that is shown lies on the critical path.";
    if (profile.quality.total != 0) return "no samples are inside MPI. Leave out --view mpi to see the others.";
    if (!profile.counts.empty())
        return "no samples of CPU time. Add --time wall --threads all to see the blocked time.";
    if (!selection.region.empty()) return "no samples are in that region.";
    if (selection.has_time_range()) {
        std::int64_t end_ns = 0;
        for (const model::Rank& rank : profile.ranks) end_ns = std::max(end_ns, rank.end_ns);
        return fmt::format("no samples lie between --from and --to. The recording lasts {:.3f} s.",
                           static_cast<double>(end_ns) / base::ns_per_second);
    }
    return "no samples were found. Record a longer run, or raise the rate with mpisample -F.";
}

std::string table_of_runs(const std::vector<model::RunListing>& runs) {
    std::size_t width = 3;
    for (const model::RunListing& run : runs) width = std::max(width, run.header.run_id.size());
    const auto row = [&](const std::string& id, const std::string& start, const auto& ranks,
                         const std::string& command) {
        return fmt::format("{:<{}}  {:<19}  {:>5} {}\n", output::printable(id), width, start, ranks,
                           output::printable(command));
    };
    std::string table = row("RUN", "STARTED", "RANKS", " COMMAND");
    for (const auto& [header, files] : runs) {
        std::string command;
        for (const std::string& word : header.command) command += ' ' + word;
        table += row(header.run_id, local_time(header.start_unix_ns), files, command);
    }
    return table;
}

}  // namespace mpisample::collapse
