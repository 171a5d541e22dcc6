#pragma once

// Copies of a run's sample files, for work that goes through them many times. The run's own file system, which is
// often a shared one, is then read only once.

#include <cstdint>
#include <optional>
#include <vector>

#include "base/file.hpp"
#include "model/run.hpp"

namespace mpisample::model {

class FileCache {
public:
    /// A run of up to `memory_bytes` stays in memory, and a larger one goes into a nameless file in $TMPDIR or
    /// /var/tmp. Where that would take over half of the free space, nothing is kept, and the user is told.
    FileCache(const Run& run, std::uint64_t memory_bytes);

    /// Copies Run::files[index], and gives the copy's offset for map(). Several threads may call it at once.
    std::optional<std::uint64_t> keep(std::size_t index, const RunFile& file) const;

    /// Empty on failure.
    base::Mapping map(std::uint64_t place, const RunFile& file) const;

private:
    base::Descriptor copies_;
    std::vector<std::uint64_t> places_;
};

}  // namespace mpisample::model
