#pragma once

// The findings and phases of a summary, as sentences and as JSON.

#include <string>

#include "analysis/report/summary.hpp"
#include "output/table.hpp"

namespace mpisample::output {

/// What was found, its evidence, and what a fix would save. Its only shares are of all waiting that is blamed.
std::string finding_text(const model::Profile& profile, const analysis::Summary& summary,
                         const analysis::Finding& finding);
std::string finding_remedy(const analysis::Finding& finding);

/// Empty for a run of one phase.
std::string phase_sentence(const model::Profile& profile, std::span<const analysis::Phase> phases);

/// Adds `findings`, `phases` and `load_hid_answer`.
void add_findings_json(const model::Profile& profile, const analysis::Summary& summary, Json& json);

/// Whether a lack of CPUs has kept something from being said.
bool has_load_hidden_answer(const analysis::Summary& summary);

}  // namespace mpisample::output
