#include "record/sampling/rate.hpp"

#include <catch2/catch.hpp>

#include "record/plan.hpp"

using namespace mpisample;

namespace {

record::Plan automatic_plan() {
    record::Plan plan;
    plan.event.attributes.sample_period = plan.period_ns = 1'001'001;
    plan.slows_down = true;
    return plan;
}

}  // namespace

TEST_CASE("the automatic rate gives a short job many samples, and a long one few") {
    const record::Plan plan = automatic_plan();
    const auto samples_between = [&](std::int64_t from_s, std::int64_t to_s) {
        int samples = 0;
        for (std::int64_t ns = from_s * base::ns_per_second; ns < to_s * base::ns_per_second; ++samples)
            ns += static_cast<std::int64_t>(plan.rate_at(plan.stride_after(ns)));
        return samples;
    };
    CHECK(samples_between(0, 1) == Approx(550).margin(10));
    CHECK(samples_between(0, 10) == Approx(1800).margin(50));
    CHECK(samples_between(60, 70) == Approx(340).margin(5));
    CHECK(plan.stride_after(1'000'000 * base::ns_per_second) == plan.stride_after(60 * base::ns_per_second));
}

TEST_CASE("no step of the automatic rate is in step with a loop that the clock paces") {
    const record::Plan plan = automatic_plan();
    const std::int64_t interval_ns =
        plan.interval_ns(plan.stride_after(GENERATE(0, 600, 2000, 25'000, 40'000, 60'000) * base::ns_per_ms));
    const std::int64_t loop_ns = 1000 * GENERATE(100, 250, 500, 1000, 2000, 4000, 5000, 8000, 10'000, 16'667, 20'000);
    CAPTURE(interval_ns, loop_ns);
    for (std::int64_t start_ns = 0; start_ns < loop_ns; start_ns += loop_ns / 16) {
        int in_first_half = 0;
        for (std::int64_t sample = 0; sample < 200; ++sample)
            in_first_half += (start_ns + sample * interval_ns) % loop_ns < loop_ns / 2 ? 1 : 0;
        // By chance alone, the standard deviation would be 7.
        REQUIRE(in_first_half == Approx(100).margin(10));
    }
}

TEST_CASE("a counted event follows the automatic rate, and a fixed rate never falls") {
    record::Plan plan;
    plan.event.attributes.sample_period = 1000;
    plan.slows_down = true;
    CHECK(plan.stride_after(-5 * base::ns_per_second) == 1);
    CHECK(plan.rate_at(16) == 16'000);
    plan.event.attributes.freq = 1;
    CHECK(plan.rate_at(16) == 62);
    plan.slows_down = false;
    plan.least_stride = 3;
    CHECK(plan.stride_after(100 * base::ns_per_second) == 3);
}

TEST_CASE("samples keep far enough apart for what an interrupt costs") {
    CHECK(record::stride_for(20'000, record::shortest_interval_ns(1000)) == 5);
    CHECK(record::stride_for(20'000, record::shortest_interval_ns(25'000)) == 15);
    CHECK(record::stride_for(500'000, record::shortest_interval_ns(25'000)) == 1);
}

TEST_CASE("what a shared or throttled counter missed is estimated from its rate") {
    CHECK(record::perf::Total{1000, 100, 100}.missed(0) == 0);
    CHECK(record::perf::Total{1000, 100, 25}.missed(0) == 3000);
    CHECK(record::perf::Total{1000, 100, 100}.missed(50) == 1000);
}
