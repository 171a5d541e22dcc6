#pragma once

// The exact counts and times of traced functions, over the ranks of a run.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/profile.hpp"

namespace mpisample::analysis {

struct FunctionCalls {
    model::TracedFunction function;
    std::optional<std::uint32_t> rank;  ///< None where the ranks are summed.
    std::uint64_t calls = 0;
    double total_s = 0;
    double self_s = 0;
    std::uint64_t ranks = 0;  ///< How many called it.
    double max_rank_total_s = 0;

    /// At how many sites it is inlined, where calls escape the trace. Empty if that is not known.
    std::optional<std::uint64_t> inlined_sites{};
};

struct CallTotals {
    std::vector<FunctionCalls> functions;          ///< By rank, then by falling total time.
    std::vector<model::PatchedLibrary> libraries;  ///< Each once, as the rank that patched most of it saw it.
    format::TraceLosses losses;
};

/// With --from or --to, the exact counters do not apply. It then adds up the timeline's calls that begin in that time.
CallTotals total_calls(const model::Profile& profile, bool by_rank);

/// Fills in `inlined_sites`, and adds the patched functions that have no calls but are inlined somewhere.
void mark_inlined_functions(const model::Profile& profile, CallTotals& totals);

/// One traced function in the run before and in the run after.
struct CallChange {
    std::string name;
    std::array<std::uint64_t, 2> calls{};
    std::array<double, 2> total_s{}, self_s{};
};

/// The largest change of total time comes first.
std::vector<CallChange> compare_calls(const CallTotals& before, const CallTotals& after);

}  // namespace mpisample::analysis
