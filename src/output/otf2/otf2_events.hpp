#pragma once

#include "model/selection.hpp"
#include "output/otf2/otf2_definitions.hpp"

namespace mpisample::output::otf2 {

/// Writes the events of a rank's threads, and defines all that they refer to. Gives the number of messages and
/// collectives that OTF2 cannot express.
std::uint64_t write_rank(OTF2_Archive* archive, Definitions& definitions, const model::RankTrace& trace,
                         const model::Selection& selection);

}  // namespace mpisample::output::otf2
