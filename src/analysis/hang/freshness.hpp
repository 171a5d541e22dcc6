#pragma once

// Chooses the moment at which the files of a running job can be compared.
//
// On NFS each rank's data reaches the reader at its own time, in a large job many seconds apart. The last records of
// two files then describe different moments: each rank may seem to wait for the other, though they never did so at
// once. So the ranks are judged at the latest moment that all files have reached. A rank that was killed would hold
// that moment back for ever, so a rank is left out once its file lags by more than the delay that the recorders stated.

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "model/profile.hpp"

namespace mpisample::analysis {

struct Freshness {
    /// On the run's clock. Nothing if no file's data can still be on its way.
    std::optional<std::int64_t> as_of_ns;

    /// For each of Profile::ranks: its file stops too early for a delay to explain it.
    std::vector<bool> is_overdue;

    std::int64_t cutoff_ns() const { return as_of_ns.value_or(std::numeric_limits<std::int64_t>::max()); }
};

Freshness find_freshness(const model::Profile& profile);

}  // namespace mpisample::analysis
