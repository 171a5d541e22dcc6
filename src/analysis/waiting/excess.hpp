#pragma once

// Divides a delay among the code in which the late rank has spent more time than its waiter.
//
// Both sides come from samples, so most places differ a little by chance. The division therefore goes down the call
// tree. At each function, the callees whose excess is beyond two standard errors come first. The others share only
// what those leave of the function's own excess, if that is beyond chance too.

#include <map>
#include <vector>

#include "analysis/waiting/mixes.hpp"

namespace mpisample::analysis {

/// The late rank's time in each mix, less the waiter's.
class MixTimes {
public:
    void add(const Mix* mix, double time_ns);

    /// In the order of their first addition, so that sums do not depend on addresses.
    const std::vector<std::pair<const Mix*, double>>& all() const { return times_; }

private:
    std::map<const Mix*, std::size_t> places_;
    std::vector<std::pair<const Mix*, double>> times_;
};

class ExcessDivider {
public:
    explicit ExcessDivider(const CodePaths& paths) : paths_(paths), nodes_(4 * paths.size()) {}

    /// The shares add up to 1, unless no sample shows what the late rank ran.
    std::vector<Mix::Part> divide(const MixTimes& times);

private:
    struct Node {
        double excess = 0, variance = 0;
        double late_ns = 0;
        double clear_ns = 0, unclear_ns = 0;  ///< The excesses of its children that are above zero.
        double clear_variance = 0;
        double share = 0;
        bool is_used = false;

        bool is_clear() const { return excess > 0 && excess * excess > 4 * variance; }
    };

    void use(Place place);
    double share_of_parent(const Node& child, const Node& parent) const;

    const CodePaths& paths_;
    std::vector<Node> nodes_;  ///< By place.
    std::vector<Place> used_;
};

}  // namespace mpisample::analysis
