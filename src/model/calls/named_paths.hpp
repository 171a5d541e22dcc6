#pragma once

#include <cstdint>
#include <vector>

#include "format/reader.hpp"
#include "model/calls/trace.hpp"
#include "model/code_names.hpp"
#include "model/selection.hpp"

namespace mpisample::model {

struct NamedPath {
    std::uint32_t function = 0;
    std::uint32_t site = TracedCall::no_site;
    bool is_traced = false;     ///< Otherwise it is only counted, and is no part of the trace.
    bool is_recursion = false;  ///< The same function is among its callers, whose total already includes this time.
    bool is_chosen = false;     ///< It lies in the chosen region and function, as far as any is chosen.
};

/// Asks for the names of all code that a trace mentions.
void add_trace_addresses(const format::Contents& contents, const format::TraceSummary& summary, CodeNames& names);

/// Fills in the functions, sites and libraries of `trace`, and gives the paths by id.
std::vector<NamedPath> name_paths(const format::Contents& contents, const format::TraceSummary& summary,
                                  const CodeNames& names, const Selection& selection, RankTrace& trace);

}  // namespace mpisample::model
