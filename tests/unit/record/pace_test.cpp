#include <catch2/catch.hpp>

#include "record/sampling/pace.hpp"

using mpisample::base::ns_per_ms;
using mpisample::base::ns_per_second;
using mpisample::record::Pace;

TEST_CASE("rounds come seldom only while no main thread has slept for long") {
    Pace pace(0, ns_per_ms, false);
    const std::int64_t attentive = pace.round_interval_ns(0, 1);
    const std::int64_t busy = pace.round_interval_ns(10 * ns_per_second, 1);
    CHECK(busy > 10 * attentive);
    CHECK(pace.round_interval_ns(10 * ns_per_second, 100) < busy);

    pace.note_sleep(10 * ns_per_second);
    CHECK(pace.round_interval_ns(10 * ns_per_second + busy, 1) == attentive);
    const std::int64_t wary = pace.round_interval_ns(20 * ns_per_second, 1);
    CHECK((attentive < wary && wary < busy));
    CHECK(pace.round_interval_ns(100 * ns_per_second, 1) == busy);
}

TEST_CASE("rounds come more seldom as a recording grows, up to four times") {
    Pace pace(0, ns_per_ms, false);
    pace.slow_down(8 * ns_per_second);
    CHECK(pace.round_interval_ns(0, 1) == 20 * ns_per_ms);
    pace.slow_down(100 * ns_per_second);
    CHECK(pace.round_interval_ns(0, 1) == 40 * ns_per_ms);
    CHECK(pace.round_interval_ns(100 * ns_per_second, 1) == 500 * ns_per_ms);
}

TEST_CASE("rounds wait in proportion to what their looks cost, but not for a single slow one") {
    Pace pace(0, ns_per_ms, false);
    pace.note_looks(50 * ns_per_ms);
    CHECK(pace.attentive_interval_ns() == 10 * ns_per_ms);
    for (int round = 0; round < 30; ++round) pace.note_looks(ns_per_ms);
    CHECK(pace.attentive_interval_ns() == Approx(40 * ns_per_ms).epsilon(0.01));
    for (int round = 0; round < 30; ++round) pace.note_looks(50'000);
    CHECK(pace.attentive_interval_ns() == 10 * ns_per_ms);
}

TEST_CASE("a filling queue keeps the longest rounds away for a while") {
    Pace pace(0, ns_per_ms, false);
    const std::int64_t busy = pace.round_interval_ns(10 * ns_per_second, 1);
    pace.note_filling(10 * ns_per_second);
    CHECK(pace.round_interval_ns(20 * ns_per_second, 1) < busy / 2);
    CHECK(pace.round_interval_ns(100 * ns_per_second, 1) == busy);
}

TEST_CASE("a high rate, tracing and counted events keep rounds short") {
    const std::int64_t later = 100 * ns_per_second;
    const std::int64_t period = GENERATE(50'000, 100'000, 500'000);
    CHECK(Pace(0, period, false).round_interval_ns(later, 1) <= 125 * period);
    CHECK(Pace(0, ns_per_ms, true).round_interval_ns(later, 1) == 10 * ns_per_ms);
    CHECK(Pace(0, 0, false).round_interval_ns(later, 1) == 10 * ns_per_ms);
}
