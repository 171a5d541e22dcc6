#pragma once

// The options that mpisample-collapse and mpisample-report share.

#include "analysis/mpi_state/views.hpp"
#include "model/selection.hpp"

namespace CLI {
class App;
}

namespace mpisample::options {

/// Adds --run, --ranks, --threads, --time, --from, --to, --metric, --region, --lines, --no-inline, --debug-dir,
/// --sysroot and -j. `selection` has to outlive the parse, which throws base::UsageError as well as CLI11's errors.
void add_selection_options(CLI::App& app, model::Selection& selection);

/// Adds --view, whose default is the value that `view` has.
void add_view_option(CLI::App& app, analysis::View& view);

}  // namespace mpisample::options
