#pragma once

// The exact counts and times of traced functions, over the ranks of a run.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/calls/trace.hpp"

namespace mpisample::analysis {

struct FunctionCalls {
    TracedFunction function;
    std::optional<std::uint32_t> rank;  ///< None where the ranks are summed.
    std::uint64_t calls = 0;
    double total_s = 0;
    double self_s = 0;
    std::uint64_t ranks = 0;  ///< How many called it.
    double max_rank_total_s = 0;
};

struct CallTotals {
    std::vector<FunctionCalls> functions;   ///< By rank, then by falling total time.
    std::vector<PatchedLibrary> libraries;  ///< Each once, as the rank that patched most of it saw it.
    format::TraceLosses losses;
};

/// With a window, it adds up the timeline's calls that begin there. Tells the user what the traces lack, and throws
/// base::Error if there are none.
CallTotals total_calls(const Run& run, const Selection& selection, bool by_rank);

/// Gathers what the user has to be told, so that ranks which say the same share a line.
class TraceWarnings {
public:
    void add(const RankTrace& trace);
    void tell() const;

private:
    std::map<std::string, std::vector<std::uint32_t>> ranks_by_text_;
};

/// Throws base::Error, with the remedy, if no file has a trace.
void require_traces(const Traces& traces);

}  // namespace mpisample::analysis
