#pragma once

// The text and JSON of mpisample-report's subcommands. docs/report.md describes them.

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "analysis/loops/loops.hpp"
#include "analysis/report/call_graph.hpp"
#include "analysis/report/difference.hpp"
#include "analysis/report/summary.hpp"
#include "analysis/report/what_if.hpp"
#include "analysis/sites/call_sites.hpp"
#include "output/output_file.hpp"
#include "output/report/source_files.hpp"
#include "output/table.hpp"

namespace mpisample::output {

struct SummaryOptions {
    bool json = false;
    bool per_rank = false;
    bool all = false;     ///< Every finding and table, in text too.
    std::size_t top = 5;  ///< The rows of each table in text.
};
std::string summary_report(const model::Profile& profile, const analysis::Summary& summary,
                           const SummaryOptions& options);

struct CallGraphOptions {
    bool json = false;
    std::string function;  ///< Empty for all.
    double min_percent = 0;
};
std::string call_graph_report(const model::Profile& profile, const analysis::CallGraph& graph,
                              const std::vector<analysis::LibraryCost>& library_costs, const CallGraphOptions& options);

struct SourceOptions {
    bool json = false;
    std::string function;
    SourcePlaces places;
    std::uint32_t context = 3;
};
std::string source_report(const model::Profile& profile, const std::vector<analysis::SourceCost>& costs,
                          const SourceOptions& options);

struct LoopOptions {
    bool json = false;
    bool with_instructions = false;
    std::size_t top = 15;
};
std::string loop_report(const model::Profile& profile, const analysis::HotLoops& hot, const LoopOptions& options);

struct DiffOptions {
    bool json = false;
    std::size_t top = 20;
};

/// Each is empty unless both runs have its kind of calls.
struct CallChanges {
    std::vector<analysis::CallChange> traced;
    std::vector<analysis::SiteChange> sites;
};
std::string diff_report(const analysis::Compared& runs, const analysis::Difference& difference,
                        const CallChanges& call_changes, const DiffOptions& options);

/// Folded stacks with two counts, both in the sampling periods of the run before. If the two programs have different
/// names, both get the later one, so that their stacks match.
void write_folded_diff(const analysis::Compared& runs, OutputFile& file);

/// Warnings about what can make blame fall on the wrong code in this run.
std::vector<std::string> limits_of_blame(const model::Profile& profile, const analysis::Blame& blame);

std::string predict_report(const model::Profile& profile, const analysis::WhatIf& changes,
                           const analysis::Forecast& forecast, bool json);

std::string hang_report(const model::Profile& profile, const analysis::Hang& hang, bool json);

/// Where the ranks stand, with whole names and all rows.
Table hang_table(const model::Profile& profile, const analysis::Hang& hang);

/// Which rank has died, of what, and who waited for it. Empty if none has.
std::string death_verdict(const model::Profile& profile, const analysis::Hang& hang);

/// Whether the job hangs, since when, and on whom.
std::string hang_verdict(const model::Profile& profile, const analysis::Hang& hang);

}  // namespace mpisample::output
