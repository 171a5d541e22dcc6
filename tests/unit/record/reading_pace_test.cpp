#include <catch2/catch.hpp>

#include "mpisample/agent/reading_pace.hpp"

using mpisample::agent::ReadingPace;
using mpisample::base::ns_per_ms;
using mpisample::base::ns_per_second;
using mpisample::channel::longest_reading_interval_ns;

TEST_CASE("readings grow rarer with the time that a thread has been shallow") {
    ReadingPace pace(4 * ns_per_ms, 60 * ns_per_ms, ns_per_second, 0);
    CHECK_FALSE(pace.is_due_for_review(ns_per_second + 100 * ns_per_ms));
    CHECK(pace.is_due_for_review(2 * ns_per_second));
    CHECK(pace.review(2 * ns_per_second, 0) == 2 * ns_per_second / 250);
    CHECK(pace.review(60 * ns_per_second, 0) == longest_reading_interval_ns);
}

TEST_CASE("system time brings a reading at every tick back, while it lasts") {
    ReadingPace pace(4 * ns_per_ms, 60 * ns_per_ms, 0, 0);
    CHECK(pace.review(10 * ns_per_second, 100 * ns_per_ms) == longest_reading_interval_ns);
    CHECK(pace.review(11 * ns_per_second, 200 * ns_per_ms) == 0);
    CHECK(pace.review(12 * ns_per_second, 200 * ns_per_ms) == longest_reading_interval_ns);
}

TEST_CASE("the ring holds a reading that comes late") {
    const std::int64_t tick = 4 * ns_per_ms, room = GENERATE(7, 12, 15, 23) * ns_per_ms;
    const std::int64_t interval = ReadingPace(tick, room, 0, 0).review(60 * ns_per_second, 0);
    CHECK((interval > 0) == (room > 3 * tick));
    CHECK((interval + tick) * 3 / 2 <= room);
}
