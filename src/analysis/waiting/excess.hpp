#pragma once

// Divides a delay among the code in which the late rank has spent more time than its waiter. That difference is a
// place's *excess*.
//
// Both sides are estimated from samples, so most places have a small excess by chance. Sharing the delay among all
// positive excesses would blame much of it on noise. The division therefore goes down the call tree. With t the signed
// time in a mix, p a place's share of it and n its samples, summed over the mixes and the subtree,
//
//     excess = sum of t p,   variance = sum of t^2 p / n.
//
// An excess is *clear* if it is above two standard errors. At each function, the callees with a clear excess are served
// first. The others share what is left of the function's excess, and only if that is beyond chance too. If no callee
// has an excess, they share by the late rank's time in them.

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
        double clear_ns = 0, unclear_ns = 0;  ///< The sums of its children's positive excesses, clear and not.
        double clear_variance = 0;
        double share = 0;
        bool is_used = false;

        bool is_clear() const { return excess > 0 && excess * excess > 4 * variance; }
    };

    void use(Place place);
    double share_of_parent(const Node& child, const Node& parent) const;

    const CodePaths& paths_;
    std::vector<Node> nodes_;  ///< By place.
    std::vector<Place> used_;  ///< Each after its parent.
};

}  // namespace mpisample::analysis
