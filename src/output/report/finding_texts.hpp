#pragma once

// The findings and phases of a summary, as sentences and as JSON.

#include <string>

#include "analysis/report/summary.hpp"
#include "output/table.hpp"

namespace mpisample::output {

/// What was found, its evidence, and what a fix would save.
std::string finding_text(const model::Profile& profile, const analysis::Summary& summary,
                         const analysis::Finding& finding);
std::string finding_remedy(const analysis::Finding& finding);

/// Such as "Page faults: 1.500 s to save".
std::string finding_title(const analysis::Finding& finding);

/// finding_text() and finding_remedy() for a finding that is_within_ranks().
std::string rank_finding_text(const model::Profile& profile, const analysis::Summary& summary,
                              const analysis::Finding& finding);
std::string rank_finding_remedy(const analysis::Finding& finding);

// Parts of those sentences.

/// "Ranks 3, 7 and 9", with their host if they share one and others run elsewhere.
std::string rank_names(const model::Profile& profile, const std::vector<std::size_t>& indices);
std::string place_in_program(const analysis::Finding& finding);

/// The sentence on what `fix` would save, with a space before it. Empty if nothing is predicted.
std::string gain_sentence(const model::Profile& profile, const analysis::Finding& finding, std::string_view fix);

/// The key of the summary's table that holds a finding's evidence.
std::string_view evidence_table(const analysis::Finding& finding);

/// Empty for a run of one phase.
std::string phase_sentence(const model::Profile& profile, std::span<const analysis::Phase> phases);

/// Adds `findings`, `phases` and `load_hid_answer`.
void add_findings_json(const model::Profile& profile, const analysis::Summary& summary, Json& json);

/// Whether a lack of CPUs may have suppressed a finding.
bool has_load_hidden_answer(const analysis::Summary& summary);

}  // namespace mpisample::output
