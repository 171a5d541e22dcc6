#pragma once

#include "format/reader.hpp"
#include "model/calls/trace.hpp"
#include "model/code_names.hpp"
#include "model/run.hpp"

namespace mpisample::model {

/// The traced calls of one file, as a Selection takes them.
struct ChosenCalls {
    format::Reader& reader;
    const RunFile& file;
    const Selection& selection;
    const CodeNames& names;

    /// As RankReader::read_calls(). Without a visitor it reads no timeline.
    RankTrace read(const CallVisitor& visit) const;

    /// As RankReader::trace().
    RankTrace collect(TraceDetail detail) const;
};

/// One warning for each way in which a file's trace is incomplete.
std::vector<std::string> trace_warnings(const format::Reader& reader, const format::TraceSummary& summary);

}  // namespace mpisample::model
