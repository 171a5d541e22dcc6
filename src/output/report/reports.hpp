#pragma once

// The text and JSON of mpisample-report's subcommands. docs/report.md describes them.

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "analysis/report/shown_profile.hpp"

namespace mpisample::output {

struct SummaryOptions {
    bool json = false;
    bool blame = true;
    bool per_rank = false;
    std::size_t top = 5;  ///< The rows of each table in text.
};
std::string summary_report(const analysis::Profile& profile, const SummaryOptions& options);

struct CallGraphOptions {
    bool json = false;
    std::string function;  ///< Empty for all.
    double min_percent = 0;
};
std::string call_graph_report(const analysis::ShownProfile& shown, const CallGraphOptions& options);

struct SourceOptions {
    bool json = false;
    std::string function;
    std::vector<std::pair<std::string, std::string>> path_map;  ///< From the build's folders to today's.
    std::vector<std::string> folders;                           ///< Searched for the ends of the paths.
    std::uint32_t context = 3;
};
std::string source_report(const analysis::Profile& profile, const SourceOptions& options);

struct DiffOptions {
    bool json = false;
    bool folded = false;
    std::size_t top = 20;
};
std::string diff_report(const analysis::ShownProfile& before, const analysis::ShownProfile& after,
                        const DiffOptions& options);

/// One self-contained page.
std::string html_report(const analysis::Run& run, analysis::Selection selection);

/// The profile of a run's files, or else of folded files. That has no ranks, and its event is `samples`.
analysis::Profile load_samples_or_folded(const std::vector<std::string>& paths, const analysis::Selection& selection);

/// Whether the ranks' times come from more than one clock.
bool spans_hosts(const analysis::Profile& profile);

/// What can make blame fall on the wrong code, with these ranks.
std::vector<std::string> limits_of_blame(const analysis::Profile& profile);

}  // namespace mpisample::output
