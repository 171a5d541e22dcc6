#pragma once

#include <algorithm>
#include <cstdint>

namespace mpisample::record::calls {

/// What --trace-max-size still allows the timelines of all of a rank's threads.
class TimelineBudget {
public:
    explicit TimelineBudget(std::uint64_t bytes) : left_(bytes) {}

    void spend(std::uint64_t bytes) { left_ -= std::min(left_, bytes); }
    bool is_spent() const { return left_ == 0; }

    /// Records that a call was left out because the budget was spent.
    void note_cut() { has_cut_ = true; }
    bool has_cut() const { return has_cut_; }

private:
    std::uint64_t left_;
    bool has_cut_ = false;
};

}  // namespace mpisample::record::calls
