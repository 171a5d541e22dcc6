#pragma once

// Traced calls in order, indented and timed.

#include <cstdint>
#include <string>

#include "model/profile.hpp"
#include "output/output_file.hpp"

namespace mpisample::output {

struct GraphOptions {
    std::string function;  ///< A name or glob: only its calls, and what is inside them. Empty for all.
    unsigned depth = 0;    ///< Levels to show. 0 is no limit.
    std::int64_t min_duration_ns = 0;
    std::uint64_t limit = 0;  ///< Outermost calls to show for each thread. 0 is no limit.
    std::uint64_t nth = 0;    ///< The number of the first of them, from 1. 0 is the first too, but shows no numbers.
    bool slowest = false;     ///< Begin at each thread's slowest outermost call.
    bool json = false;
};

/// Throws base::Error if there is no call to show.
void write_function_graph(const model::Profile& profile, const GraphOptions& options, OutputFile& out);

}  // namespace mpisample::output
