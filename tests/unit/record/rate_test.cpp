#include "record/sampling/rate.hpp"

#include <catch2/catch.hpp>

#include "record/plan.hpp"

using namespace mpisample;

TEST_CASE("the automatic rate halves four times within a minute, and a fixed one never") {
    record::Plan plan;
    plan.event.attributes.sample_period = 1000;
    plan.slows_down = true;
    std::vector<std::uint32_t> strides;
    for (const std::int64_t seconds : {-5, 0, 12, 14, 27, 40, 53, 1'000'000})
        strides.push_back(plan.stride_after(seconds * base::ns_per_second));
    CHECK(strides == std::vector<std::uint32_t>{1, 1, 1, 2, 4, 8, 16, 16});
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
    CHECK(perf::Total{1000, 100, 100}.missed(0) == 0);
    CHECK(perf::Total{1000, 100, 25}.missed(0) == 3000);
    CHECK(perf::Total{1000, 100, 100}.missed(50) == 1000);
}
