#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace mpisample::record::calls {

struct Options {
    bool mpi = false;
    bool mpi_internals = false;
    std::vector<std::string> patterns;
    std::string config_file;
    std::int64_t min_duration_ns = 0;    ///< Shorter calls stay out of the timeline.
    unsigned depth = 0;                  ///< So do calls nested deeper than this. 0 is no limit.
    std::uint64_t max_size = 256 << 20;  ///< Bytes for all of a rank's timelines, before compression.

    /// Whether the user asked for tracing. Regions are recorded either way.
    bool any() const { return mpi || mpi_internals || !patterns.empty() || !config_file.empty(); }
};

}  // namespace mpisample::record::calls
