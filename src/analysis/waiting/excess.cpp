#include "analysis/waiting/excess.hpp"

#include <algorithm>

namespace mpisample::analysis {

void MixTimes::add(const Mix* mix, double time_ns) {
    if (mix == nullptr || time_ns == 0) return;
    const auto [place, is_new] = places_.try_emplace(mix, times_.size());
    if (is_new) times_.emplace_back(mix, 0);
    times_[place->second].second += time_ns;
}

void ExcessDivider::use(Place place) {
    const auto known = std::ssize(used_);
    for (; !nodes_[place].is_used; place = paths_.parent_of(place)) {
        nodes_[place].is_used = true;
        used_.push_back(place);
    }
    std::reverse(used_.begin() + known, used_.end());
}

double ExcessDivider::share_of_parent(const Node& child, const Node& parent) const {
    if (parent.clear_ns + parent.unclear_ns <= 0) return parent.late_ns > 0 ? child.late_ns / parent.late_ns : 0;
    if (child.excess <= 0) return 0;
    double left_ns = std::clamp(parent.excess - parent.clear_ns, 0.0, parent.unclear_ns);
    if (left_ns * left_ns < 4 * parent.clear_variance) left_ns = 0;
    if (parent.clear_ns <= 0) left_ns = parent.unclear_ns;
    return (child.is_clear() ? child.excess : left_ns * child.excess / parent.unclear_ns) / (parent.clear_ns + left_ns);
}

std::vector<Mix::Part> ExcessDivider::divide(const MixTimes& times) {
    for (const auto& [mix, time_ns] : times.all()) {
        for (const auto& [place, share] : mix->parts) {
            use(place);
            Node& node = nodes_[place];
            node.excess += time_ns * share;
            node.variance += time_ns * time_ns * share / mix->samples;
            node.late_ns += std::max(0.0, time_ns) * share;
        }
    }
    for (auto place = used_.rbegin(); place != used_.rend() && *place != 0; ++place) {
        const Node& child = nodes_[*place];
        Node& parent = nodes_[paths_.parent_of(*place)];
        parent.excess += child.excess;
        parent.variance += child.variance;
        parent.late_ns += child.late_ns;
        (child.is_clear() ? parent.clear_ns : parent.unclear_ns) += std::max(0.0, child.excess);
        if (child.is_clear()) parent.clear_variance += child.variance;
    }
    std::vector<Mix::Part> parts;
    for (const Place place : used_) {
        Node& node = nodes_[place];
        const Node& parent = nodes_[paths_.parent_of(place)];
        node.share = place == 0 ? 1 : parent.share * share_of_parent(node, parent);
        if (node.share > 0 && CodePaths::activity_of(place) != CodePaths::Activity::any)
            parts.push_back({place, static_cast<float>(node.share)});
    }
    for (const Place place : used_) nodes_[place] = {};
    used_.clear();
    return parts;
}

}  // namespace mpisample::analysis
