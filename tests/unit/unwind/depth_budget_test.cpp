#include "unwind/depth_budget.hpp"

#include <catch2/catch.hpp>

using namespace mpisample;
using unwind::Activity;
using unwind::DepthBudget;

namespace {

constexpr std::int64_t us = 1000, ms = base::ns_per_ms;

struct Outcome {
    double dear_share = 0;  ///< Of the samples.
    double cost_share = 0;  ///< Of the time.
};

/// A thread changes between a dear stack and a cheaper deep one, and stays in each for `phase` samples on average.
Outcome simulate(std::int64_t interval_ns, std::int64_t dear_ns, unsigned phase, std::int64_t samples) {
    std::mt19937 random(1);
    DepthBudget budget;
    bool is_dear = false, last_was_dear = false;
    std::int64_t excess = 0, cost_ns = 0;
    for (std::int64_t sample = 1; sample <= samples; ++sample) {
        if (random() % phase == 0) is_dear = !is_dear;
        if (!budget.repeats_last(Activity::user_code, sample * interval_ns)) {
            last_was_dear = is_dear;
            cost_ns += is_dear ? dear_ns : 5 * us;
            budget.spend(is_dear ? dear_ns : 5 * us, sample * interval_ns);
        }
        excess += (last_was_dear ? 1 : 0) - (is_dear ? 1 : 0);
    }
    return {0.5 + static_cast<double>(excess) / static_cast<double>(samples),
            static_cast<double>(cost_ns) / static_cast<double>(samples * interval_ns)};
}

}  // namespace

TEST_CASE("deep stacks keep within their share of the time, and dear ones are neither favoured nor slighted") {
    const std::int64_t interval_ns = GENERATE(200 * us, ms, 6 * ms);
    const std::int64_t dear_ns = GENERATE(100 * us, ms, 4 * ms);
    const unsigned phase = GENERATE(2U, 10U, 50U, 300U, 2000U);
    CAPTURE(interval_ns, dear_ns, phase);
    const Outcome outcome =
        simulate(interval_ns, dear_ns, phase, 300'000 * std::max<std::int64_t>(1, dear_ns / interval_ns / 2));
    CHECK(outcome.dear_share == Approx(0.5).margin(0.03));
    CHECK(outcome.cost_share < 0.035);
}

TEST_CASE("deep stacks that cost little are all read, also after one that cost much") {
    DepthBudget budget;
    int repeats = 0;
    for (std::int64_t now = ms; now < 1000 * ms; now += ms) {
        if (budget.repeats_last(Activity::user_code, now)) {
            ++repeats;
        } else {
            budget.spend(now == ms ? ms : 5 * us, now);
        }
    }
    CHECK(repeats < 100);
}

TEST_CASE("a stack stands for no sample of another activity, none after a pause, and none if it was lost") {
    DepthBudget budget;
    REQUIRE_FALSE(budget.repeats_last(Activity::user_code, ms));
    budget.spend(4 * ms, ms);
    REQUIRE_FALSE(budget.repeats_last(Activity::user_code, 2 * ms));
    REQUIRE(budget.repeats_last(Activity::user_code, 3 * ms));

    SECTION("another activity") {
        CHECK_FALSE(budget.repeats_last(Activity::kernel, 4 * ms));
    }
    SECTION("a pause") {
        CHECK_FALSE(budget.repeats_last(Activity::user_code, 1000 * ms));
    }
    SECTION("lost") {
        budget.forget_last(Activity::user_code);
        CHECK_FALSE(budget.repeats_last(Activity::user_code, 4 * ms, true));
    }
}
