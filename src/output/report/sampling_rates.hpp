#pragma once

// How a run was really sampled, which can differ from what was asked for and from the unit of its counts.

#include <optional>
#include <string>
#include <vector>

#include "model/profile.hpp"

namespace mpisample::output {

/// The rates of one trigger, over the whole run.
struct SamplingRates {
    format::Trigger trigger;
    std::size_t ranks = 0;  ///< The number of ranks in which it sampled some thread.
    double highest_hz = 0, lowest_hz = 0;
};

/// One for each trigger that was used, perf events first. None if the files do not say, or the event is not time.
std::vector<SamplingRates> sampling_rates(const model::Profile& profile);

/// Such as "by CPU timers at 250 Hz in 2 of 8 ranks", if they stood in for perf events anywhere.
std::optional<std::string> describe_timers(const model::Profile& profile);

/// What follows "sampled", such as "at 999 to 62 Hz" or "every 1000 page-faults".
std::string describe_sampling(const model::Profile& profile);

}  // namespace mpisample::output
