#pragma once

#include "model/calls/counted_calls.hpp"
#include "model/code_names.hpp"
#include "model/run.hpp"

namespace mpisample::model {

/// The format::mpi::site_key() of a path's call site. `id` has to be below summary.paths.size().
std::uint32_t site_key_of(const format::TraceSummary& summary, format::CallPathId id);

RankCounts read_counts(format::Reader& reader, const RunFile& file, const Selection& selection, const CodeNames& names);
MessageFlow read_message_flow(format::Reader& reader, const RunFile& file);

}  // namespace mpisample::model
